// The elementwise ops: each checks its arguments and writes down its expression.

#include "mullion/kernels/ops.h"

#include <string>
#include <utility>

#include "mullion/kernels/elementwise/elementwise.h"

namespace mullion {
namespace detail {
namespace {

Value with_scalar(std::string_view op, const Value& x, Scalar scalar) {
  return apply_op(op, {x}, {{"scalar", scalar}})[0];
}

Value with_scalar_first(std::string_view op, Scalar scalar, const Value& x) {
  return apply_op(op, {x}, {{"scalar", scalar}, {"reverse", true}})[0];
}

Operation cast_op(OpArgs& args) {
  args.expect_inputs(1);
  const Type from = args.input(0).type();
  const DType to = parse_dtype(args.word("to"));
  const bool saturate = args.flag("saturate");
  Elementwise op(args);
  return op.stored_result(cast_element(op.stored(0), from, to, saturate), to);
}

Expr square_root_of(Expr x) { return apply(Opcode::sqrt, x); }

}  // namespace

OpFamily arithmetic_family() {
  constexpr Takes numbers = Takes::numbers;
  return {{"cast",
           cast_op,
           "x",
           {{"to", FieldKind::dtype}, {"saturate", FieldKind::flag, false}},
           "Converts to another type. Float to integer truncates and clamps, and NaN gives 0. "
           "Integer to integer wraps. `saturate` rounds half to even and clamps instead."},
          binary_op<(operator+), numbers>("add", "a + b. Integers wrap."),
          binary_op<(operator-), numbers>("sub", "a - b. Integers wrap."),
          binary_op<(operator*), numbers>("mul", "a * b. Integers wrap."),
          binary_op<(operator/), Takes::floats>("div", "a / b, on floats."),
          binary_op<minimum, numbers>("min", "The lesser of each pair. NaN propagates."),
          binary_op<maximum, numbers>("max", "The greater of each pair. NaN propagates."),
          unary_op<(operator-), numbers>("neg", "-x. Integers wrap."),
          unary_op<magnitude, numbers>("abs", "The magnitude. Integers wrap."),
          unary_op<square_root_of, Takes::floats>("sqrt", "The square root, on floats.")};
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
