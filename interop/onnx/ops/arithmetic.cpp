// Casts, elementwise arithmetic and reductions.
#include <algorithm>
#include <cmath>
#include <limits>

#include "mullion/core/detail/math.h"
#include "mullion/interop/onnx/layer.h"
#include "mullion/interop/onnx/ops/operands.h"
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

// The engine's ops have ONNX's names.
Results lower_unary(NodeArgs& args) { return {apply_unary(args.node().op, args.value(0))}; }

Value combine_all(std::string_view op, Value x, NodeArgs& args) {
  number_type(args);
  for (std::size_t k = 1; k < args.input_count(); ++k) x = combine_with(op, x, args, k);
  return x;
}

Results lower_variadic(NodeArgs& args) {
  return {combine_all(args.node().op, args.value(0), args)};
}

// The layer that is one input, with the other taken into its weights, if that is a constant with
// one number for each channel.
std::optional<ModelValue> into_layer(NodeArgs& args) {
  const std::size_t k = args.input(0).layer ? 1 : 0;
  const ModelValue& layer = args.input(1 - k);
  const ModelValue& constant = args.input(k);
  const std::string& op = args.node().op;
  if (!layer.layer || !constant.known || constant.dtype() != DType::f32) return std::nullopt;
  if (k == 0 && (op == "Sub" || op == "Div" || args.attributes().has("axis"))) return std::nullopt;
  if (!is_per_channel(operand_shape(args, k), layer.shape())) return std::nullopt;
  if (op == "Mul") return scaled_layer(args, *layer.layer, constant);
  if (op == "Add") return shifted_layer(args, *layer.layer, constant);
  if (op == "Sub") {
    return shifted_layer(args, *layer.layer,
                         args.derived({constant}, [](auto& x) { return -x[0]; }));
  }
  return scaled_layer(args, *layer.layer,
                      args.derived({constant}, [](auto& x) { return 1 / x[0]; }));
}

Results lower_binary(NodeArgs& args) {
  expect_count("its list of inputs", args.input_count(), 2);
  if (const std::optional<ModelValue> layer = into_layer(args)) return {*layer};
  return lower_variadic(args);
}

template <bool mean>
Results lower_sum(NodeArgs& args) {
  const Value sum = combine_all("add", computable(args.value(0)), args);
  return {as_type(mean ? sum / args.input_count() : sum, args.input(0).dtype())};
}

Results lower_div(NodeArgs& args) {
  if (is_float(number_type(args))) return lower_binary(args);
  const Value dividend = args.value(0);
  return {integer_quotient(dividend, operand_beside(dividend, args, 1))};
}

// It is exact, which no formula over the engine's ops is.
Value float_remainder(const Value& a, const Value& b, bool like_dividend) {
  const auto remainder = [like_dividend](double x, double y) {
    const double rest = std::fmod(x, y);
    return like_dividend || rest == 0 || (rest < 0) == (y < 0) ? rest : rest + y;
  };
  const Value wide = as_type(a, DType::f64);
  return elementwise<double>("remainder", wide, as_type(b, DType::f64), remainder);
}

// The remainder has the sign of the divisor or, with "fmod", of the dividend.
Results lower_mod(NodeArgs& args) {
  const DType dtype = number_type(args);
  const bool like_dividend = args.integer("fmod", 0) == 1;
  const Value a = args.value(0);
  if (is_float(dtype)) return {as_type(float_remainder(a, args.value(1), like_dividend), dtype)};
  const ModelValue& divisor = args.input(1);
  for (std::int64_t k = 0; divisor.known && k < volume(divisor.shape()); ++k) {
    if (element_at(*divisor.known, k).to_double() == 0) refuse_node("it divides by 0");
  }
  const TensorOrNumber b = operand_beside(a, args, 1);
  return {like_dividend ? a - apply_binary("mul", integer_quotient(a, b), b) : a % b};
}

Results lower_relu(NodeArgs& args) {
  number_type(args);
  return {max(args.value(0), 0)};
}

double largest_finite(DType dtype) {
  if (dtype == DType::f16) return static_cast<float>(f16{0x7bff});
  if (dtype == DType::bf16) return static_cast<float>(bf16{0x7f7f});
  return dtype == DType::f32 ? std::numeric_limits<float>::max()
                             : std::numeric_limits<double>::max();
}

// A bound that is left out is the type's largest finite value.
Results lower_clip(NodeArgs& args) {
  const DType dtype = number_type(args);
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
  return as_type(integer_quotient(total, length), dtype);
}

Axes reduced_axes(NodeArgs& args) {
  const int rank = args.input(0).shape().rank();
  const Axes axes = axes_among(args.list("axes", 1), rank, 0);
  const bool all = axes.empty() && args.integer("noop_with_empty_axes", 0) == 0;
  return all ? axes_among(std::nullopt, rank, rank) : axes;
}

template <Reduction kind>
Results lower_reduce(NodeArgs& args) {
  return {reduce_node(args, kind, reduced_axes(args), args.integer("keepdims", 1) == 1)};
}

Value total_of(const Value& x, const Axes& axes) {
  return reduce(x, Reduction::sum, axes, {.keep_dims = true});
}
Value l1_of(const Value& x, const Axes& axes) { return vector_norm(x, 1, axes); }
Value l2_of(const Value& x, const Axes& axes) { return vector_norm(x, 2, axes); }
Value sum_square_of(const Value& x, const Axes& axes) { return total_of(x * x, axes); }
Value log_sum_of(const Value& x, const Axes& axes) { return log(total_of(x, axes)); }
Value log_sum_exp_of(const Value& x, const Axes& axes) {
  if (volume(x.shape()) == 0) return log_sum_of(x, axes);
  const double limit = largest_finite(x.type().dtype);
  const Value peak = clamp(reduce(x, Reduction::max, axes, {.keep_dims = true}), -limit, limit);
  return log_sum_of(exp(x - peak), axes) + peak;
}

// The formula keeps the axes.
template <Value (*formula)(const Value& x, const Axes& axes)>
Results lower_reduce_formula(NodeArgs& args) {
  const Axes axes = reduced_axes(args);
  const Value kept = formula(computable(args.value(0)), axes);
  const bool keep_dims = args.integer("keepdims", 1) == 1;
  Shape shape;
  for (int axis = 0; axis < kept.shape().rank(); ++axis) {
    if (keep_dims || std::ranges::count(axes, axis) == 0) shape.push_back(kept.shape()[axis]);
  }
  return {as_type(as_shape(kept, shape), args.input(0).dtype())};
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
  static constexpr std::string_view reduction = "axes keepdims=0|1 noop_with_empty_axes=0|1";
  // "saturate" and "round_mode" apply to 8-bit floats alone.
  static constexpr OnnxOp ops[] = {
      {"Abs", lower_unary, legacy_unary},
      {"Add", lower_binary, legacy_binary, 2},
      {"Cast", lower_cast, "to=TYPE saturate round_mode"},
      {"CastLike", lower_cast_like, "saturate round_mode", 2, OnnxOp::all, 1},
      {"Ceil", lower_unary, legacy_unary},
      {"Clip", lower_clip, "min max consumed_inputs", 3},
      {"Cos", lower_unary},
      {"Div", lower_div, legacy_binary, 2},
      {"Erf", lower_unary},
      {"Exp", lower_unary, legacy_unary},
      {"Floor", lower_unary, legacy_unary},
      {"GlobalAveragePool", lower_global_pool<Reduction::mean>},
      {"GlobalMaxPool", lower_global_pool<Reduction::max>},
      {"Log", lower_unary, legacy_unary},
      {"Max", lower_variadic, legacy_unary, OnnxOp::all},
      {"Mean", lower_sum<true>, legacy_unary, OnnxOp::all},
      {"Min", lower_variadic, legacy_unary, OnnxOp::all},
      {"Mod", lower_mod, "fmod=0|1", 2},
      {"Mul", lower_binary, legacy_binary, 2},
      {"Neg", lower_unary, legacy_unary},
      {"ReduceL1", lower_reduce_formula<l1_of>, reduction, 2, 1},
      {"ReduceL2", lower_reduce_formula<l2_of>, reduction, 2, 1},
      {"ReduceLogSum", lower_reduce_formula<log_sum_of>, reduction, 2, 1},
      {"ReduceLogSumExp", lower_reduce_formula<log_sum_exp_of>, reduction, 2, 1},
      {"ReduceMax", lower_reduce<Reduction::max>, reduction, 2, 1},
      {"ReduceMean", lower_reduce<Reduction::mean>, reduction, 2, 1},
      {"ReduceMin", lower_reduce<Reduction::min>, reduction, 2, 1},
      {"ReduceSum", lower_reduce<Reduction::sum>, reduction, 2, 1},
      {"ReduceSumSquare", lower_reduce_formula<sum_square_of>, reduction, 2, 1},
      {"Relu", lower_relu, legacy_unary},
      {"Round", lower_unary},
      {"Sigmoid", lower_unary, legacy_unary},
      {"Sin", lower_unary},
      {"Sqrt", lower_unary, legacy_unary},
      {"Sub", lower_binary, legacy_binary, 2},
      {"Sum", lower_sum<false>, legacy_unary, OnnxOp::all},
      {"Tanh", lower_unary, legacy_unary}};
  return ops;
}

}  // namespace mullion::detail::importer
