// The ONNX ops that have a built-in lowering. Each family of them is one source with one table.
#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <span>
#include <string_view>

#include "mullion/interop/onnx/lowering.h"

namespace mullion::detail::importer {

enum class Stage : std::uint8_t {
  any,
  import,  // Only in arithmetic that fixes a shape, or on constants and shapes.
  run,     // Never there, as the size of its tensors does not bound its work.
};

struct OnnxOp {
  static constexpr std::size_t all = std::numeric_limits<std::size_t>::max();

  std::string_view type;
  Results (*lower)(NodeArgs&);
  // Every attribute that it has in any opset, with the supported values of those that are a choice:
  // "axes keepdims=0|1". "=TYPE" marks an element type, and "=TENSOR" a tensor.
  std::string_view attributes = {};
  std::size_t max_inputs = 1;
  std::size_t fixed_from = all;   // The values of inputs from this one on must be known at import.
  std::size_t unread_from = all;  // Of inputs from this one on, only the type and shape matter.
  Stage stage = Stage::any;
  bool takes_unfixed = false;  // Its fixed inputs may also be ones that cannot be known at import.
};

std::span<const OnnxOp> arithmetic_ops();
std::span<const OnnxOp> constant_ops();
std::span<const OnnxOp> function_ops();
std::span<const OnnxOp> linear_ops();
std::span<const OnnxOp> logic_ops();
std::span<const OnnxOp> normalising_ops();
std::span<const OnnxOp> pool_ops();
std::span<const OnnxOp> reshaping_ops();
std::span<const OnnxOp> resize_ops();
std::span<const OnnxOp> sampling_ops();
std::span<const OnnxOp> selecting_ops();
std::span<const OnnxOp> sequence_ops();
std::span<const OnnxOp> shape_arithmetic_ops();

// Null if there is none for a node that is, or is not, computed at import.
const OnnxOp* find_onnx_op(std::string_view type, bool at_import);
// For any node whose op a user has registered.
Results lower_users_op(NodeArgs& args);

}  // namespace mullion::detail::importer
