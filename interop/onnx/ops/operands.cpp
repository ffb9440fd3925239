#include "mullion/interop/onnx/ops/operands.h"

namespace mullion::detail::importer {

// Before opset 7, the second input may name the axis at which it starts.
Shape operand_shape(NodeArgs& args, std::size_t k) {
  const Shape shape = args.input(k).shape();
  if (args.integer("broadcast", 0) == 0 || !args.attributes().has("axis")) return shape;
  const int rank = args.input(0).shape().rank();
  const int axis = axis_among(args.integer("axis", 0), rank);
  if (axis + shape.rank() > rank) refuse_node("shape ", shape, " does not fit from axis ", axis);
  return extended(shape, rank - axis);
}

DType common_type(NodeArgs& args, std::size_t first) {
  const DType dtype = args.input(first).dtype();
  for (std::size_t k = first + 1; k < args.input_count(); ++k) {
    if (!args.has(k) || args.input(k).dtype() == dtype) continue;
    refuse_node("its inputs differ in type: ", dtype, " and ", args.input(k).dtype());
  }
  return dtype;
}

DType number_type(NodeArgs& args) {
  if (args.input(0).dtype() == DType::boolean) refuse_node("it needs numbers, but has bool");
  return common_type(args);
}

std::optional<Scalar> plain_number(const ModelValue& input, const Shape& other) {
  const Shape shape = input.shape();
  if (!input.known || volume(shape) != 1 || shape.rank() > other.rank()) return std::nullopt;
  return element_at(*input.known, 0);
}

TensorOrNumber operand_beside(const Value& x, NodeArgs& args, std::size_t k) {
  if (const std::optional<Scalar> number = plain_number(args.input(k), x.shape())) return *number;
  return as_type(as_shape(args.value(k), operand_shape(args, k)), x.type().dtype);
}

Value combine_with(std::string_view op, const Value& x, NodeArgs& args, std::size_t k) {
  return apply_binary(op, x, operand_beside(x, args, k));
}

Value vector_norm(const Value& x, std::int64_t p, const Axes& axes) {
  const auto sum = [&](const Value& terms) {
    return reduce(terms, Reduction::sum, axes, {.keep_dims = true});
  };
  return p == 1 ? sum(abs(x)) : sqrt(sum(x * x));
}

Value integer_quotient(const Value& a, const TensorOrNumber& b) {
  const DType dtype = a.type().dtype;
  Value below = mullion::floor_div(a, b);
  if (dtype >= DType::u8) return below;
  return below + cast(ne(apply_binary("mul", below, b), a) & ((a ^ b) < 0), dtype);
}

}  // namespace mullion::detail::importer
