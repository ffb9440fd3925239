// Casts, elementwise arithmetic and reductions. 16-bit floats are computed as f32, and rounded
// after each node.
#include <algorithm>
#include <limits>
#include <type_traits>

#include "mullion/core/detail/math.h"
#include "mullion/interop/onnx/op_table.h"
#include "mullion/kernels/detail/op.h"
#include "mullion/windows/apply.h"

namespace mullion::detail::importer {
namespace {

Results lower_cast(NodeArgs& args) {
  OpArgs& fields = args.attributes();
  const bool named = std::holds_alternative<std::string>(fields.get("to").value);  // In opset 1.
  const std::int64_t code = named ? code_of_name(fields.word("to")) : fields.integer("to");
  return {as_type(args.value(0), dtype_of_code(code).value())};
}

Results lower_cast_like(NodeArgs& args) { return {as_type(args.value(0), args.input(1).dtype())}; }

// The type of all the inputs.
DType operand_type(NodeArgs& args) {
  const DType dtype = args.input(0).dtype();
  if (dtype == DType::boolean) refuse_node("it needs numbers, but has bool");
  for (std::size_t k = 1; k < args.input_count(); ++k) {
    if (!args.has(k) || args.input(k).dtype() == dtype) continue;
    refuse_node("its inputs differ in type: ", dtype, " and ", args.input(k).dtype());
  }
  return dtype;
}

// The number that an input is, if it is known and cannot change the shape of `other`.
std::optional<Scalar> plain_number(const ModelValue& input, const Shape& other) {
  const Shape shape = input.shape();
  if (!input.known || volume(shape) != 1 || shape.rank() > other.rank()) return std::nullopt;
  return element_at(*input.known, 0);
}

// Before opset 7, the second input may name the axis at which it starts.
Value operand_at(NodeArgs& args, std::size_t k) {
  Value operand = computable(args.value(k));
  if (args.integer("broadcast", 0) == 0 || !args.attributes().has("axis")) return operand;
  const int rank = args.input(0).shape().rank();
  const int axis = axis_among(args.integer("axis", 0), rank);
  Shape shape = operand.shape();
  if (axis + shape.rank() > rank) refuse_node("shape ", shape, " does not fit from axis ", axis);
  while (axis + shape.rank() < rank) shape.push_back(1);
  return as_shape(operand, shape);
}

Value combine_with(std::string_view op, const Value& x, NodeArgs& args, std::size_t k) {
  if (const std::optional<Scalar> number = plain_number(args.input(k), x.shape())) {
    return apply_built_in(op, {x}, {{"scalar", *number}})[0];
  }
  return apply_built_in(op, {x, operand_at(args, k)})[0];
}

// The engine's ops have ONNX's names.
Results lower_variadic(NodeArgs& args) {
  const DType dtype = operand_type(args);
  Value result = computable(args.value(0));
  for (std::size_t k = 1; k < args.input_count(); ++k) {
    result = combine_with(args.node().op, result, args, k);
  }
  return {as_type(result, dtype)};
}

Results lower_binary(NodeArgs& args) {
  expect_count("its list of inputs", args.input_count(), 2);
  return lower_variadic(args);
}

Results lower_unary(NodeArgs& args) {
  const DType dtype = operand_type(args);
  return {as_type(apply_built_in(args.node().op, {computable(args.value(0))})[0], dtype)};
}

template <class T>
Value wide_quotient(const Value& a, const Value& b) {
  const auto divide = [](T x, T y) -> T {
    if (y == 0) return 0;
    const bool negates = std::is_signed_v<T> && y == static_cast<T>(-1);  // x / -1 may trap.
    return negates ? static_cast<T>(0 - static_cast<std::uint64_t>(x)) : x / y;
  };
  return elementwise<T>("quotient", a, b, divide);
}

// Rounds towards zero. An f64 is exact enough for that up to 32 bits.
Value integer_quotient(const Value& a, const Value& b) {
  const DType dtype = a.type().dtype;
  if (dtype == DType::i64) return wide_quotient<std::int64_t>(a, b);
  if (dtype == DType::u64) return wide_quotient<std::uint64_t>(a, b);
  return cast(cast(a, DType::f64) / cast(b, DType::f64), dtype);
}

Results lower_div(NodeArgs& args) {
  if (is_float(operand_type(args))) return lower_binary(args);
  const Value dividend = args.value(0);
  return {integer_quotient(dividend, operand_at(args, 1))};
}

Results lower_relu(NodeArgs& args) {
  const DType dtype = operand_type(args);
  return {as_type(max(computable(args.value(0)), 0), dtype)};
}

double largest_finite(DType dtype) {
  if (dtype == DType::f16) return static_cast<float>(f16{0x7bff});
  if (dtype == DType::bf16) return static_cast<float>(bf16{0x7f7f});
  return dtype == DType::f32 ? std::numeric_limits<float>::max()
                             : std::numeric_limits<double>::max();
}

// A bound that is left out is the type's largest finite value.
Results lower_clip(NodeArgs& args) {
  const DType dtype = operand_type(args);
  Value x = computable(args.value(0));
  const auto bound = [&](std::string_view op, std::size_t k, const char* attribute, double sign) {
    if (args.has(k)) {
      expect_count(quote(attribute), volume(args.input(k).shape()), 1);
      x = as_shape(combine_with(op, x, args, k), x.shape());
    } else if (is_float(dtype) || args.attributes().has(attribute)) {
      x = apply_built_in(op, {x},
                         {{"scalar", args.real(attribute, sign * largest_finite(dtype))}})[0];
    }
  };
  bound("max", 1, "min", -1);
  bound("min", 2, "max", 1);
  return {as_type(x, dtype)};
}

Value reduce_node(NodeArgs& args, Reduction kind, const Axes& axes, bool keep_dims) {
  Value x = args.value(0);
  const DType dtype = x.type().dtype;
  if (axes.empty()) return x;
  std::int64_t length = 1;
  for (const int axis : axes) length = checked_mul(length, x.shape()[axis]);
  if (length == 0 && (kind == Reduction::max || kind == Reduction::min)) {
    const Shape shape = reduce(computable(x), Reduction::sum, axes, {keep_dims}).shape();
    return args.filled(dtype, shape,
                       kind == Reduction::max ? least_value(dtype) : greatest_value(dtype));
  }
  if (kind != Reduction::mean || is_float(dtype) || length == 0) {
    return as_type(reduce(computable(x), kind, axes, {keep_dims}), dtype);
  }
  const DType wide = dtype == DType::u64 ? dtype : DType::i64;
  const Value total = reduce(as_type(x, wide), Reduction::sum, axes, {keep_dims});
  return as_type(integer_quotient(total, args.filled(wide, {}, length)), dtype);
}

template <Reduction kind>
Results lower_reduce(NodeArgs& args) {
  const int rank = args.input(0).shape().rank();
  Axes axes = axes_among(args.list("axes", 1), rank, 0);
  if (axes.empty() && args.integer("noop_with_empty_axes", 0) == 0) {
    axes = axes_among(std::nullopt, rank, rank);
  }
  return {reduce_node(args, kind, axes, args.integer("keepdims", 1) == 1)};
}

template <Reduction kind>
Results lower_global_pool(NodeArgs& args) {
  const Shape shape = args.input(0).shape();
  if (shape.rank() < 2) refuse_node("it needs a batch and channels, but has the shape ", shape);
  Axes axes;
  for (int axis = 2; axis < shape.rank(); ++axis) axes.push_back(axis);
  return {reduce_node(args, kind, axes, true)};
}

}  // namespace

std::span<const OnnxOp> arithmetic_ops() {
  static constexpr std::string_view legacy = "consumed_inputs";
  static constexpr std::string_view binary = "axis broadcast=0|1 consumed_inputs";
  static constexpr std::string_view reduction = "axes keepdims=0|1 noop_with_empty_axes=0|1";
  // "saturate" and "round_mode" apply to 8-bit floats alone.
  static constexpr OnnxOp ops[] = {
      {"Abs", lower_unary, legacy},
      {"Add", lower_binary, binary, 2},
      {"Cast", lower_cast, "to=TYPE saturate round_mode"},
      {"CastLike", lower_cast_like, "saturate round_mode", 2, OnnxOp::all, 1},
      {"Clip", lower_clip, "min max consumed_inputs", 3},
      {"Div", lower_div, binary, 2},
      {"GlobalAveragePool", lower_global_pool<Reduction::mean>},
      {"GlobalMaxPool", lower_global_pool<Reduction::max>},
      {"Max", lower_variadic, legacy, OnnxOp::all},
      {"Min", lower_variadic, legacy, OnnxOp::all},
      {"Mul", lower_binary, binary, 2},
      {"Neg", lower_unary, legacy},
      {"ReduceMax", lower_reduce<Reduction::max>, reduction, 2, 1},
      {"ReduceMean", lower_reduce<Reduction::mean>, reduction, 2, 1},
      {"ReduceMin", lower_reduce<Reduction::min>, reduction, 2, 1},
      {"ReduceSum", lower_reduce<Reduction::sum>, reduction, 2, 1},
      {"Relu", lower_relu, legacy},
      {"Sqrt", lower_unary, legacy},
      {"Sub", lower_binary, binary, 2}};
  return ops;
}

}  // namespace mullion::detail::importer
