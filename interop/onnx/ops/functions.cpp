// Powers, activations, and other functions that are a formula over the engine's ops.
#include <numbers>

#include "mullion/interop/onnx/ops/operands.h"

namespace mullion::detail::importer {
namespace {

// A formula on 16-bit floats is computed in f32, and rounded once.
template <Value (*formula)(const Value& x, NodeArgs& args)>
Results lower_formula(NodeArgs& args) {
  const DType dtype = number_type(args);
  return {as_type(formula(computable(args.value(0)), args), dtype)};
}

// e^x - 1 for a negative x, and log(1 + x), without the cancellation near 0.
Value exp_less_one(const Value& x) {
  const Value t = tanh(x * 0.5);
  return t * 2 / (1 - t);
}
Value log_one_plus(const Value& x) {
  const Value sum = x + 1;
  return select(eq(sum, 1), x, log(sum) * x / (sum - 1));
}

Value other_leg(const Value& x) { return sqrt((1 - x) * (1 + x)); }
Value acos_of(const Value& x, NodeArgs& /*args*/) { return atan2(other_leg(x), x); }
Value asin_of(const Value& x, NodeArgs& /*args*/) { return atan2(x, other_leg(x)); }
Value atan_of(const Value& x, NodeArgs& /*args*/) { return atan2(x, 1); }
Value tan_of(const Value& x, NodeArgs& /*args*/) { return sin(x) / cos(x); }
Value reciprocal_of(const Value& x, NodeArgs& /*args*/) { return 1 / x; }

Value sign_of(const Value& x, NodeArgs& /*args*/) {
  const DType dtype = x.type().dtype;
  if (is_float(dtype)) return select(x > 0, 1, select(x < 0, -1, x));
  return dtype >= DType::u8 ? min(x, 1) : clamp(x, -1, 1);
}

Value leaky_relu_of(const Value& x, NodeArgs& args) {
  return select(x < 0, x * args.real("alpha", 0.01), x);
}

// Before opset 7, a vector of slopes has one for each channel.
Value prelu_of(const Value& x, NodeArgs& args) {
  Shape shape = args.input(1).shape();
  if (args.opset() < 7 && shape.rank() == 1) shape = extended(shape, x.shape().rank() - 1);
  return select(x < 0, x * as_shape(computable(args.value(1)), shape), x);
}

Value thresholded_relu_of(const Value& x, NodeArgs& args) {
  return select(x > args.real("alpha", 1), x, 0);
}

Value elu_of(const Value& x, NodeArgs& args) {
  return select(x < 0, exp_less_one(x) * args.real("alpha", 1), x);
}

Value celu_of(const Value& x, NodeArgs& args) {
  const double alpha = args.real("alpha", 1);
  return select(x < 0, exp_less_one(x / alpha) * alpha, x);
}

Value shrink_of(const Value& x, NodeArgs& args) {
  const double bias = args.real("bias", 0);
  const double lambda = args.real("lambd", 0.5);
  return select(x < -lambda, x + bias, select(x > lambda, x - bias, 0));
}

Value selu_of(const Value& x, NodeArgs& args) {
  const Value negative = exp_less_one(x) * args.real("alpha", 1.67326319217681884765625);
  return select(x < 0, negative, x) * args.real("gamma", 1.05070102214813232421875);
}

Value hard_sigmoid_of(const Value& x, NodeArgs& args) {
  return clamp(x * args.real("alpha", 0.2) + args.real("beta", 0.5), 0, 1);
}

Value hard_swish_of(const Value& x, NodeArgs& /*args*/) {
  return x * clamp(x * (1.0 / 6) + 0.5, 0, 1);
}

Value swish_of(const Value& x, NodeArgs& args) { return x * sigmoid(x * args.real("alpha", 1)); }
Value softsign_of(const Value& x, NodeArgs& /*args*/) { return x / (abs(x) + 1); }

Value softplus_of(const Value& x, NodeArgs& /*args*/) {
  return log_one_plus(exp(-abs(x))) + max(x, 0);
}

// tanh(log(1 + e)) is n / (n + 2), where n = e (e + 2). Beyond 20 it rounds to 1.
Value mish_of(const Value& x, NodeArgs& /*args*/) {
  const Value e = exp(min(x, 20));
  const Value n = e * (e + 2);
  return x * (n / (n + 2));
}

Value gelu_of(const Value& x, NodeArgs& args) {
  using std::numbers::sqrt2;
  if (args.word("approximate", "none") == "none") return (erf(x * (1 / sqrt2)) + 1) * x * 0.5;
  // (1 + tanh u) / 2 is the sigmoid of 2 u.
  return x * sigmoid((x * x * 0.044715 + 1) * x * (2 * sqrt2 * std::numbers::inv_sqrtpi));
}

// Before opset 13, it spans all the axes from `axis` on.
template <bool logarithm>
Value softmax_of(const Value& x, NodeArgs& args) {
  const int rank = x.shape().rank();
  Axes axes = {axis_among(args.integer("axis", args.opset() < 13 ? 1 : -1), rank)};
  while (args.opset() < 13 && axes.back() + 1 < rank) axes.push_back(axes.back() + 1);
  if (volume(x.shape()) == 0) return x;
  const Value lowered = x - reduce(x, Reduction::max, axes, {.keep_dims = true});
  const Value powers = exp(lowered);
  const Value total = reduce(powers, Reduction::sum, axes, {.keep_dims = true});
  return logarithm ? lowered - log(total) : powers / total;
}

// By squaring, so it is exact, and wraps.
Value whole_power(const Value& x, std::int64_t exponent) {
  if (exponent == 1) return x;
  const Value half = whole_power(x * x, exponent / 2);
  return exponent % 2 == 0 ? half : half * x;
}

// The exponent may be of any type.
Results lower_pow(NodeArgs& args) {
  const Value x = args.value(0);
  const DType dtype = x.type().dtype;
  const std::optional<Scalar> number = plain_number(args.input(1), x.shape());
  if (is_integer(dtype) && number && number->to_int() > 0) {
    return {whole_power(x, number->to_int().value())};
  }
  if (is_float(dtype) && args.input(1).dtype() == dtype) return {combine_with("pow", x, args, 1)};
  const bool single = is_float(dtype) && dtype != DType::f64 && number &&
                      static_cast<float>(number->to_double()) == number->to_double();
  const Value power = combine_with("pow", as_type(x, single ? DType::f32 : DType::f64), args, 1);
  // A whole power that came out a little low must not be truncated.
  return {as_type(is_float(dtype) ? power : power * (1 + 0x1p-49), dtype)};
}

}  // namespace

std::span<const OnnxOp> function_ops() {
  static constexpr OnnxOp ops[] = {
      {"Acos", lower_formula<acos_of>},
      {"Asin", lower_formula<asin_of>},
      {"Atan", lower_formula<atan_of>},
      {"Celu", lower_formula<celu_of>, "alpha"},
      {"Elu", lower_formula<elu_of>, "alpha consumed_inputs"},
      {"Gelu", lower_formula<gelu_of>, "approximate=none|tanh"},
      {"HardSigmoid", lower_formula<hard_sigmoid_of>, "alpha beta consumed_inputs"},
      {"HardSwish", lower_formula<hard_swish_of>},
      {"LeakyRelu", lower_formula<leaky_relu_of>, "alpha consumed_inputs"},
      {"LogSoftmax", lower_formula<softmax_of<true>>, "axis"},
      {"Mish", lower_formula<mish_of>},
      {"Pow", lower_pow, legacy_binary, 2},
      {"PRelu", lower_formula<prelu_of>, legacy_unary, 2},
      {"Reciprocal", lower_formula<reciprocal_of>, legacy_unary},
      {"Selu", lower_formula<selu_of>, "alpha gamma consumed_inputs"},
      {"Shrink", lower_formula<shrink_of>, "bias lambd"},
      {"Sign", lower_formula<sign_of>},
      {"Softmax", lower_formula<softmax_of<false>>, "axis"},
      {"Softplus", lower_formula<softplus_of>},
      {"Softsign", lower_formula<softsign_of>},
      {"Swish", lower_formula<swish_of>, "alpha"},
      {"Tan", lower_formula<tan_of>},
      {"ThresholdedRelu", lower_formula<thresholded_relu_of>, "alpha"}};
  return ops;
}

}  // namespace mullion::detail::importer
