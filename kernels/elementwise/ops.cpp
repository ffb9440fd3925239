// The elementwise ops: each checks its arguments and writes down its expression.

#include "mullion/kernels/ops.h"

#include <algorithm>
#include <memory>
#include <string>
#include <utility>

#include "mullion/core/detail/text.h"
#include "mullion/kernels/detail/op.h"
#include "mullion/kernels/elementwise/expression.h"
#include "mullion/windows/detail/broadcast.h"

namespace mullion {
namespace detail {
namespace {

Operation elementwise_operation(const OpArgs& args, Expression expression, int result, DType type) {
  const std::span<const Value> inputs = args.inputs();
  const Shape shape = broadcast_shape(inputs);
  expression.outputs = {result};
  Kernel kernel{.writes = {{.type = type, .shape = shape}}, .domain = shape};
  for (const Value& input : inputs) kernel.reads.push_back(broadcast_read(input.shape(), shape));
  implement(kernel, expression);
  return compute(args, std::move(kernel),
                 {.expression = std::make_shared<const Expression>(std::move(expression)),
                  .position_free = true});
}

// The type of the first input, which must suit the opcode.
DType arithmetic_type(const OpArgs& args, Opcode opcode) {
  for (const Value& input : args.inputs()) expect_arithmetic(input);
  const Value& x = args.input(0);
  const DType type = x.type().dtype;
  if (const Value& other = args.inputs().back(); other.type().dtype != type) {
    fail(ErrorCode::invalid_argument, describe(x), " and ", describe(other),
         " differ in type; cast one of them");
  }
  if ((opcode == Opcode::div || opcode == Opcode::sqrt) && !is_float(type)) {
    fail(ErrorCode::invalid_argument, "needs floats, but got ", describe(x),
         "; cast it to f32 or f64");
  }
  return type;
}

Operation binary_operation(OpArgs& args, Opcode opcode) {
  expect_fields(args, {"scalar", "reverse"});
  const bool scalar = args.has("scalar");
  if (args.inputs().size() != (scalar ? 1U : 2U)) {
    fail(ErrorCode::invalid_argument, "takes two inputs, or one and \"scalar\", but got ",
         args.inputs().size(), scalar ? " and \"scalar\"" : " and no \"scalar\"");
  }
  const DType type = arithmetic_type(args, opcode);
  Expression expression;
  int a = expression.input(type);
  int b = scalar ? expression.constant(type, read_element(args, "scalar", type))
                 : expression.input(type);
  if (args.has("reverse") && args.flag("reverse")) std::swap(a, b);
  const int result = expression.apply(opcode, type, a, b);
  return elementwise_operation(args, std::move(expression), result, type);
}

int append_unary(Expression& expression, Opcode opcode, DType type, int x) {
  if (is_float(type)) return expression.apply(opcode, type, x);
  if (opcode == Opcode::abs && type >= DType::u8) return x;
  const int negated = expression.apply(Opcode::sub, type, expression.constant(type, 0), x);
  return opcode == Opcode::neg ? negated : expression.apply(Opcode::max, type, x, negated);
}

Operation unary_operation(OpArgs& args, Opcode opcode) {
  expect_fields(args, {});
  args.expect_inputs(1);
  const DType type = arithmetic_type(args, opcode);
  Expression expression;
  const int result = append_unary(expression, opcode, type, expression.input(type));
  return elementwise_operation(args, std::move(expression), result, type);
}

Value with_scalar(std::string_view op, const Value& x, Scalar scalar) {
  return apply_op(op, {x}, {{"scalar", scalar}})[0];
}

Value with_scalar_first(std::string_view op, Scalar scalar, const Value& x) {
  return apply_op(op, {x}, {{"scalar", scalar}, {"reverse", true}})[0];
}

}  // namespace

Operation cast_op(OpArgs& args) {
  expect_fields(args, {"to", "saturate"});
  args.expect_inputs(1);
  const Type from = args.input(0).type();
  const DType to = parse_dtype(args.word("to"));
  const bool saturate = args.has("saturate") && args.flag("saturate");
  Expression expression;
  const int result = append_cast(expression, expression.input(from.dtype), from, to, saturate);
  return elementwise_operation(args, std::move(expression), result, to);
}

Operation add_op(OpArgs& args) { return binary_operation(args, Opcode::add); }
Operation sub_op(OpArgs& args) { return binary_operation(args, Opcode::sub); }
Operation mul_op(OpArgs& args) { return binary_operation(args, Opcode::mul); }
Operation div_op(OpArgs& args) { return binary_operation(args, Opcode::div); }
Operation min_op(OpArgs& args) { return binary_operation(args, Opcode::min); }
Operation max_op(OpArgs& args) { return binary_operation(args, Opcode::max); }
Operation neg_op(OpArgs& args) { return unary_operation(args, Opcode::neg); }
Operation abs_op(OpArgs& args) { return unary_operation(args, Opcode::abs); }
Operation sqrt_op(OpArgs& args) { return unary_operation(args, Opcode::sqrt); }

}  // namespace detail

Value cast(const Value& x, DType to, const CastOptions& options) {
  Attributes attributes = {{"to", std::string(name_of(to))}};
  if (options.saturate) attributes.emplace_back("saturate", true);
  return apply_op("cast", {x}, std::move(attributes))[0];
}

Value operator+(const Value& a, const Value& b) { return apply_op("add", {a, b})[0]; }
Value operator-(const Value& a, const Value& b) { return apply_op("sub", {a, b})[0]; }
Value operator*(const Value& a, const Value& b) { return apply_op("mul", {a, b})[0]; }
Value operator/(const Value& a, const Value& b) { return apply_op("div", {a, b})[0]; }
Value operator+(const Value& a, Scalar b) { return detail::with_scalar("add", a, b); }
Value operator-(const Value& a, Scalar b) { return detail::with_scalar("sub", a, b); }
Value operator*(const Value& a, Scalar b) { return detail::with_scalar("mul", a, b); }
Value operator/(const Value& a, Scalar b) { return detail::with_scalar("div", a, b); }
Value operator+(Scalar a, const Value& b) { return b + a; }
Value operator-(Scalar a, const Value& b) { return detail::with_scalar_first("sub", a, b); }
Value operator*(Scalar a, const Value& b) { return b * a; }
Value operator/(Scalar a, const Value& b) { return detail::with_scalar_first("div", a, b); }
Value operator-(const Value& x) { return apply_op("neg", {x})[0]; }
Value min(const Value& a, const Value& b) { return apply_op("min", {a, b})[0]; }
Value max(const Value& a, const Value& b) { return apply_op("max", {a, b})[0]; }
Value min(const Value& a, Scalar b) { return detail::with_scalar("min", a, b); }
Value max(const Value& a, Scalar b) { return detail::with_scalar("max", a, b); }
Value min(Scalar a, const Value& b) { return detail::with_scalar_first("min", a, b); }
Value max(Scalar a, const Value& b) { return detail::with_scalar_first("max", a, b); }
Value abs(const Value& x) { return apply_op("abs", {x})[0]; }
Value sqrt(const Value& x) { return apply_op("sqrt", {x})[0]; }

}  // namespace mullion
