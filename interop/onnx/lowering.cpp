#include "mullion/interop/onnx/lowering.h"

#include <algorithm>

#include "mullion/interop/onnx/constant_folder.h"
#include "mullion/interop/onnx/layer.h"
#include "mullion/kernels/detail/op.h"

namespace mullion::detail::importer {

DType ModelValue::dtype() const {
  return layer ? DType::f32 : (known ? known->type() : value.type()).dtype;
}

Shape ModelValue::shape() const {
  if (layer) return layer->shape;
  return known ? known->shape() : value.shape();
}

Value Target::value_of(const ModelValue& tensor) {
  if (tensor.layer) {
    const Value result = close_layer(*tensor.layer, *this);
    return tensor.name.empty() ? result : result.named(std::string(tensor.name));
  }
  if (!tensor.known) return tensor.value;
  const auto [entry, is_new] = constants_.try_emplace(tensor.known);
  if (is_new) {
    const std::string name = tensor.name.empty() ? fresh_name("folded_") : std::string(tensor.name);
    entry->second = graph_.constant(name, tensor.known->view());
  }
  return entry->second;
}

Value Target::scalar(DType dtype, Scalar number) {
  return graph_.constant(fresh_name("scalar_"), tensor_of(dtype, {}, {&number, 1}).view());
}

std::string Target::fresh_name(std::string_view stem) {
  std::string name;
  do {
    name = text(stem, ++made_up_);
  } while (reserved_.contains(name));
  return name;
}

NodeArgs::NodeArgs(const ModelNode& node, std::int64_t opset, std::vector<const ModelValue*> inputs,
                   Target& target, ConstantFolder& folder)
    : node_(node),
      opset_(opset),
      inputs_(std::move(inputs)),
      attributes_(op_args({}, node.attributes, node.outputs.size())),
      target_(target),
      folder_(folder) {}

Allowance& NodeArgs::allowance() { return folder_.allowance(); }

const std::string& NodeArgs::name(std::size_t k) const {
  input(k);
  return node_.inputs[k];
}

const ModelValue& NodeArgs::input(std::size_t k) const {
  if (!has(k)) refuse_node("input ", k, " is missing");
  return *inputs_[k];
}

std::vector<Value> NodeArgs::values() {
  std::vector<Value> all = {value(0)};
  while (all.size() < inputs_.size()) all.push_back(value(all.size()));
  return all;
}

std::vector<Scalar> NodeArgs::numbers(std::size_t k) {
  const std::int64_t count = volume(input(k).shape());
  allowance().spend(count, sizeof(Scalar));
  std::vector<Scalar> all(count);
  for (std::int64_t i = 0; i < count; ++i) all[i] = element_at(*input(k).known, i);
  return all;
}

Integers NodeArgs::integers(std::size_t k) {
  Integers all;
  for (const Scalar& entry : numbers(k)) {
    const std::optional<std::int64_t> whole = entry.to_int();
    if (!whole) refuse_node(quote(name(k)), " needs integers, but holds ", entry);
    all.push_back(*whole);
  }
  return all;
}

Scalar NodeArgs::number(std::size_t k) {
  expect_count(quote(name(k)), volume(input(k).shape()), 1);
  return numbers(k)[0];
}

std::int64_t NodeArgs::integer(std::string_view attribute, std::int64_t fallback) {
  return attributes_.has(attribute) ? attributes_.integer(attribute) : fallback;
}

double NodeArgs::real(std::string_view attribute, double fallback) {
  return attributes_.has(attribute) ? attributes_.number(attribute).to_double() : fallback;
}

std::string NodeArgs::word(std::string_view attribute, std::string_view fallback) {
  return attributes_.has(attribute) ? attributes_.word(attribute) : std::string(fallback);
}

std::optional<Integers> NodeArgs::list(std::string_view attribute) {
  return attributes_.has(attribute) ? std::optional(attributes_.integers(attribute)) : std::nullopt;
}

std::optional<Integers> NodeArgs::list(std::string_view attribute, std::size_t k) {
  if (!has(k)) return list(attribute);
  if (attributes_.has(attribute)) {
    refuse_node(quote(attribute), " is given both as an attribute and as input ", k);
  }
  return integers(k);
}

Integers NodeArgs::required_list(std::string_view attribute, std::size_t k) {
  std::optional<Integers> given = list(attribute, k);
  if (!given) refuse_node(quote(attribute), " is missing");
  return std::move(*given);
}

std::shared_ptr<const Tensor> NodeArgs::tensor(std::string_view attribute) const {
  for (const ModelConstant& constant : node_.tensors) {
    if (constant.name == attribute) return constant.tensor;
  }
  return nullptr;
}

Value NodeArgs::filled(DType dtype, const Shape& shape, Scalar number) {
  const Value one = target_.scalar(dtype, number);
  return shape.rank() == 0 ? one : broadcast(one, shape);
}

Value NodeArgs::indices_along(const Shape& shape, int axis) {
  return apply_iota(target_.graph(), extended({shape[axis]}, shape.rank() - axis), 0, DType::i32);
}

ModelValue NodeArgs::derived(const std::vector<ModelValue>& operands, const Formula& formula) {
  const auto build = [&](Target& target) -> Results {
    std::vector<Value> values;
    values.reserve(operands.size());
    for (const ModelValue& operand : operands) values.push_back(target.value_of(operand));
    return {formula(values)};
  };
  const bool known =
      std::ranges::all_of(operands, [](const auto& x) { return x.known != nullptr; });
  const std::optional<Results> folded = known ? folder_.fold_if_cheap(build) : std::nullopt;
  return folded ? (*folded)[0] : build(target_)[0];
}

bool truth_of(const std::string& name, const ModelValue* condition) {
  if (condition == nullptr || !condition->known || condition->dtype() != DType::boolean ||
      volume(condition->shape()) != 1) {
    refuse_node("the condition ", quote(name),
                " of an If must be one bool that is known at import");
  }
  return element_at(*condition->known, 0).to_double() != 0;
}

int axis_among(std::int64_t axis, int rank) {
  if (axis < -rank || axis >= rank) refuse_node("axis ", axis, " is out of range for rank ", rank);
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

Axes axes_among(const std::optional<Integers>& axes, int rank, std::size_t fallback) {
  Axes result;
  for (std::size_t k = 0; k < (axes ? axes->size() : fallback); ++k) {
    const int axis = axis_among(axes ? (*axes)[k] : static_cast<std::int64_t>(k), rank);
    if (std::ranges::count(result, axis) > 0) refuse_node("axis ", axis, " is repeated");
    result.push_back(axis);
  }
  return result;
}

void expect_count(std::string_view what, std::size_t found, std::size_t needed) {
  if (found == needed) return;
  refuse_node(what, " needs ", needed, needed == 1 ? " entry" : " entries", ", but has ", found);
}

Shape shape_from(std::span<const std::int64_t> extents) {
  const Shape shape(extents);
  for (const std::int64_t extent : shape) {
    if (extent < 0) refuse_node("shape ", shape, " has a negative extent");
  }
  return shape;
}

Shape extended(Shape shape, int rank) {
  while (shape.rank() < rank) shape.push_back(1);
  return shape;
}

Value as_type(const Value& x, DType dtype) { return x.type().dtype == dtype ? x : cast(x, dtype); }

Value as_shape(const Value& x, const Shape& shape) {
  return x.shape() == shape ? x : reshape(x, shape);
}

Value padded(const Value& x, const Padding& pads, const PadOptions& options) {
  return pads == Padding::filled(pads.rank(), {}) ? x : pad(x, pads, options);
}

Value computable(const Value& x) {
  const DType dtype = x.type().dtype;
  if (dtype == DType::boolean) return cast(x, DType::u8);
  return dtype == DType::f16 || dtype == DType::bf16 ? cast(x, DType::f32) : x;
}

}  // namespace mullion::detail::importer
