// An ONNX model as plain structs, so that one source alone includes protobuf's headers.
//
// Reading refuses what is malformed. What is well formed but cannot be held, such as a tensor of
// strings, is noted in an `unsupported` field, and matters only if an output depends on it.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "mullion/core/tensor.h"
#include "mullion/windows/attributes.h"

namespace mullion::detail::importer {

struct ModelConstant {
  std::string name;
  std::shared_ptr<const Tensor> tensor;  // Null if it is unsupported.
  std::string unsupported;
};

struct ModelExtent {
  std::optional<std::int64_t> size;
  std::string symbol;  // Extents with one symbol are equal. May be empty.
};

// An input or an output of the model.
struct ModelPort {
  std::string name;
  std::optional<DType> dtype;
  std::optional<std::vector<ModelExtent>> extents;  // Nothing if even the rank is left open.
  std::string unsupported;
  bool has_default = false;  // An initializer has its name.
};

// One side of an If. Its nodes lie among the model's, and count only if it is taken.
struct ModelBranch {
  std::string condition;
  bool taken_if = true;
  std::shared_ptr<const ModelBranch> outer;
};

// An If is one node for each of its outputs. The inputs are that output as each branch gives it,
// and then the condition.
struct ModelNode {
  std::string op;                   // Its type, or `domain.type` outside ONNX's own domain.
  std::vector<std::string> inputs;  // An empty name leaves out an optional one, here and below.
  std::vector<std::string> outputs;
  Attributes attributes;                      // Numbers, words and lists.
  std::vector<ModelConstant> tensors;         // The other attributes.
  std::shared_ptr<const ModelBranch> branch;  // Null in the main graph.
};

struct Model {
  std::int64_t opset = 0;  // Of ONNX's own domain; 0 if the model does not use it.
  std::vector<ModelPort> inputs;
  std::vector<ModelPort> outputs;
  std::vector<ModelConstant> initializers;
  std::vector<ModelNode> nodes;
  bool convolves = false;  // A node is a convolution.
};

// Without the path of the model's file, external data is refused.
Model read_model(std::string_view bytes, const std::optional<std::filesystem::path>& path);

}  // namespace mullion::detail::importer
