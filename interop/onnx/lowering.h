// What the lowering of one ONNX node is written with. A lowering throws messages without its node's
// name, which the importer puts in front.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <unordered_set>
#include <utility>
#include <vector>

#include "mullion/interop/onnx/allowance.h"
#include "mullion/interop/onnx/elements.h"
#include "mullion/interop/onnx/model.h"
#include "mullion/kernels/ops.h"
#include "mullion/kernels/registry.h"

namespace mullion::detail::importer {

using Integers = std::vector<std::int64_t>;
using NameSet = std::unordered_set<std::string_view>;

struct OpenLayer;

// A tensor of the model. It is known at import, or a value of the graph, or the result of a
// convolution that has not been added to the graph yet (layer.h).
struct ModelValue {
  std::shared_ptr<const Tensor> known;
  Value value;
  std::shared_ptr<OpenLayer> layer;
  std::string_view name;  // The model's, if it has one.

  ModelValue() = default;
  ModelValue(Value computed) : value(std::move(computed)) {}
  ModelValue(std::shared_ptr<const Tensor> tensor) : known(std::move(tensor)) {}
  ModelValue(Tensor tensor) : known(std::make_shared<const Tensor>(std::move(tensor))) {}
  ModelValue(std::shared_ptr<OpenLayer> open) : layer(std::move(open)) {}

  DType dtype() const;
  Shape shape() const;
};
using Results = std::vector<ModelValue>;

// A graph under construction. A known tensor or a layer enters it only when an op reads it.
class Target {
 public:
  // Names that it makes up are not among `reserved`.
  explicit Target(const NameSet& reserved) : reserved_(reserved) {}

  Graph& graph() { return graph_; }
  Value value_of(const ModelValue& tensor);
  Value scalar(DType dtype, Scalar number);

 private:
  std::string fresh_name(std::string_view stem);

  Graph graph_;
  const NameSet& reserved_;
  std::unordered_map<std::shared_ptr<const Tensor>, Value> constants_;
  std::int64_t made_up_ = 0;
};

class ConstantFolder;
using Formula = std::function<Value(const std::vector<Value>&)>;

class NodeArgs {
 public:
  // `inputs` has a null for each that is left out.
  NodeArgs(const ModelNode& node, std::int64_t opset, std::vector<const ModelValue*> inputs,
           Target& target, ConstantFolder& folder);

  const ModelNode& node() const { return node_; }
  std::int64_t opset() const { return opset_; }
  Allowance& allowance();

  std::size_t input_count() const { return inputs_.size(); }
  bool has(std::size_t k) const { return k < inputs_.size() && inputs_[k] != nullptr; }
  // Whether the node names output k.
  bool gives(std::size_t k) const { return k < node_.outputs.size() && !node_.outputs[k].empty(); }
  // These throw if the input is left out.
  const ModelValue& input(std::size_t k) const;
  Value value(std::size_t k) { return value_of(input(k)); }
  Value value_of(const ModelValue& tensor) { return target_.value_of(tensor); }
  std::vector<Value> values();
  // These are for inputs that the table of ops lists as fixed.
  std::vector<Scalar> numbers(std::size_t k);
  Integers integers(std::size_t k);
  Scalar number(std::size_t k);

  OpArgs& attributes() { return attributes_; }
  std::int64_t integer(std::string_view attribute, std::int64_t fallback);
  double real(std::string_view attribute, double fallback);
  std::string word(std::string_view attribute, std::string_view fallback);
  std::optional<Integers> list(std::string_view attribute);
  // A list that is an attribute in early opsets, and input k in later ones.
  std::optional<Integers> list(std::string_view attribute, std::size_t k);
  Integers required_list(std::string_view attribute, std::size_t k);
  std::shared_ptr<const Tensor> tensor(std::string_view attribute) const;  // Null if absent.

  // A tensor of one number, which takes no memory.
  Value filled(DType dtype, const Shape& shape, Scalar number);
  // The indices along one axis, in a shape that broadcasts over the others.
  Value indices_along(const Shape& shape, int axis);
  // A formula over these operands. It is computed now if they are known and it is cheap.
  ModelValue derived(const std::vector<ModelValue>& operands, const Formula& formula);

 private:
  const std::string& name(std::size_t k) const;

  const ModelNode& node_;
  std::int64_t opset_;
  std::vector<const ModelValue*> inputs_;
  OpArgs attributes_;
  Target& target_;
  ConstantFolder& folder_;
};

template <class... Parts>
[[noreturn]] void refuse_node(const Parts&... parts) {
  fail(ErrorCode::invalid_argument, parts...);
}

// The condition of an If, which must be one bool that is known at import.
bool truth_of(const std::string& name, const ModelValue* condition);

// An axis of `rank` axes, from 0.
int axis_among(std::int64_t axis, int rank);
// Axes from 0, each once. If none are given, the first `fallback` axes.
Axes axes_among(const std::optional<Integers>& axes, int rank, std::size_t fallback);
void expect_count(std::string_view what, std::size_t found, std::size_t needed);
// Refuses negative extents.
Shape shape_from(std::span<const std::int64_t> extents);
// A shape with ones behind it, up to this rank.
Shape extended(Shape shape, int rank);

// These add no op that would change nothing.
Value as_type(const Value& x, DType dtype);
Value as_shape(const Value& x, const Shape& shape);
Value padded(const Value& x, const Padding& pads, const PadOptions& options);
// For a node of several ops, which must round only once: 16-bit floats as f32, and bool as u8.
Value computable(const Value& x);

}  // namespace mullion::detail::importer
