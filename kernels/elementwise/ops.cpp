// The elementwise ops: each checks its arguments and writes down its expression.

#include "mullion/kernels/ops.h"

#include <string>
#include <utility>

#include "mullion/core/detail/text.h"
#include "mullion/kernels/elementwise/elementwise.h"

namespace mullion {
namespace detail {
namespace {

// The type that the inputs share.
DType arithmetic_type(const OpArgs& args, bool needs_floats) {
  for (const Value& input : args.inputs()) expect_arithmetic(input);
  const Value& x = args.input(0);
  const DType type = x.type().dtype;
  if (const Value& other = args.inputs().back(); other.type().dtype != type) {
    fail(ErrorCode::invalid_argument, describe(x), " and ", describe(other),
         " differ in type; cast one of them");
  }
  if (needs_floats && !is_float(type)) {
    fail(ErrorCode::invalid_argument, "needs floats, but got ", describe(x),
         "; cast it to f32 or f64");
  }
  return type;
}

Operation binary_operation(OpArgs& args, Expr (*function)(Expr, Expr), bool needs_floats = false) {
  expect_fields(args, {"scalar", "reverse"});
  const bool scalar = args.has("scalar");
  if (args.inputs().size() != (scalar ? 1U : 2U)) {
    fail(ErrorCode::invalid_argument, "takes two inputs, or one and \"scalar\", but got ",
         args.inputs().size(), scalar ? " and \"scalar\"" : " and no \"scalar\"");
  }
  const DType type = arithmetic_type(args, needs_floats);
  Elementwise op(args);
  Expr a = op.operand(0);
  Expr b = scalar ? op.constant(type, read_element(args, "scalar", type)) : op.operand(1);
  if (args.has("reverse") && args.flag("reverse")) std::swap(a, b);
  return op.result(function(a, b), type);
}

Operation unary_operation(OpArgs& args, Expr (*function)(Expr), bool needs_floats = false) {
  expect_fields(args, {});
  args.expect_inputs(1);
  const DType type = arithmetic_type(args, needs_floats);
  Elementwise op(args);
  return op.result(function(op.operand(0)), type);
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
  Elementwise op(args);
  return op.stored_result(cast_element(op.stored(0), from, to, saturate), to);
}

Operation add_op(OpArgs& args) { return binary_operation(args, operator+); }
Operation sub_op(OpArgs& args) { return binary_operation(args, operator-); }
Operation mul_op(OpArgs& args) { return binary_operation(args, operator*); }
Operation div_op(OpArgs& args) { return binary_operation(args, operator/, true); }
Operation min_op(OpArgs& args) { return binary_operation(args, minimum); }
Operation max_op(OpArgs& args) { return binary_operation(args, maximum); }
Operation neg_op(OpArgs& args) { return unary_operation(args, operator-); }
Operation abs_op(OpArgs& args) { return unary_operation(args, magnitude); }
Operation sqrt_op(OpArgs& args) {
  return unary_operation(
      args, [](Expr x) { return apply(Opcode::sqrt, x); }, true);
}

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
