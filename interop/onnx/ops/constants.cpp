// Ops whose results depend on no tensor's values at run time.
#include <algorithm>

#include "mullion/interop/onnx/op_table.h"

namespace mullion::detail::importer {
namespace {

Tensor vector_of(DType dtype, const std::vector<Scalar>& values) {
  return tensor_of(dtype, {std::ssize(values)}, values);
}

Results lower_constant(NodeArgs& args) {
  const ModelNode& node = args.node();
  expect_count("its list of attributes", node.attributes.size() + node.tensors.size(), 1);
  if (!node.tensors.empty()) return {node.tensors[0].tensor};
  const std::string& name = node.attributes[0].first;
  const DType dtype = name.starts_with("value_int") ? DType::i64 : DType::f32;
  if (name.ends_with('s')) return {vector_of(dtype, args.attributes().numbers(name))};
  const Scalar value = args.attributes().number(name);
  return {tensor_of(dtype, {}, {&value, 1})};
}

Results lower_constant_of_shape(NodeArgs& args) {
  const Shape shape = shape_from(args.integers(0));
  const std::shared_ptr<const Tensor> value = args.tensor("value");
  if (!value) return {args.filled(DType::f32, shape, 0)};
  expect_count("\"value\"", volume(value->shape()), 1);
  return {args.filled(value->type().dtype, shape, element_at(*value, 0))};
}

Results lower_shape(NodeArgs& args) {
  const Shape shape = args.input(0).shape();
  const auto bound = [&](std::int64_t axis) {
    return std::clamp<std::int64_t>(axis < 0 ? axis + shape.rank() : axis, 0, shape.rank());
  };
  const std::int64_t start = bound(args.integer("start", 0));
  const std::int64_t end = std::max(start, bound(args.integer("end", shape.rank())));
  return {vector_of(DType::i64, {shape.begin() + start, shape.begin() + end})};
}

Results lower_size(NodeArgs& args) {
  const Scalar count = volume(args.input(0).shape());
  return {tensor_of(DType::i64, {}, {&count, 1})};
}

}  // namespace

std::span<const OnnxOp> constant_ops() {
  static constexpr OnnxOp ops[] = {
      {"Constant", lower_constant,
       "value=TENSOR sparse_value=TENSOR value_float value_floats value_int value_ints", 0},
      {"ConstantOfShape", lower_constant_of_shape, "value=TENSOR", 1, 0},
      {.type = "Shape", .lower = lower_shape, .attributes = "start end", .unread_from = 0},
      {.type = "Size", .lower = lower_size, .unread_from = 0}};
  return ops;
}

}  // namespace mullion::detail::importer
