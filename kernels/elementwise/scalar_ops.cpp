// Comparisons, logic, whole numbers, functions and iota.
#include <bit>
#include <limits>
#include <utility>

#include "mullion/core/detail/text.h"
#include "mullion/kernels/elementwise/elementary.h"
#include "mullion/kernels/elementwise/elementwise.h"

namespace mullion::detail {
namespace {

template <Opcode opcode>
Expr rounded_by(Expr x) {
  return apply(opcode, x);
}

// Conditions compare as 0 and 1.
template <Opcode opcode, bool swapped = false>
Expr compared(Expr a, Expr b) {
  const DType type = in_memory(a.type());
  return compare(opcode, convert(swapped ? b : a, type), convert(swapped ? a : b, type));
}

Expr differs(Expr a, Expr b) { return ~compared<Opcode::eq>(a, b); }

// The opcodes take counts below the type's bits. A count beyond leaves only the sign, if that.
template <Opcode opcode>
Expr shifted_by(Expr x, Expr count) {
  const Expr most = x.bits(8 * size_of(x.type()) - 1);
  const bool with_sign = is_signed(x.type());
  const Expr shifted =
      apply(opcode, x, minimum(with_sign ? maximum(count, x.bits(0)) : count, most));
  return opcode == Opcode::shr && with_sign ? shifted : select(most < count, x.bits(0), shifted);
}

Expr modulo(Expr a, Expr b) {
  const Term divisor = b.builder->term(b.id);
  if (divisor.opcode == Opcode::constant && std::has_single_bit(divisor.bits) &&
      divisor.bits <= highest_of(b.type())) {
    return a & b.bits(divisor.bits - 1);
  }
  return select(equals(b, b.bits(0)), b, a - a / b * b);
}

Operation select_op(OpArgs& args) {
  const bool scalar = expect_operands(args, 3);
  const Value& first = args.input(1);
  const Type type = first.type();
  if (args.input(0).type() != DType::boolean) {
    fail(ErrorCode::invalid_argument, "the condition must be bool, but is ",
         describe(args.input(0)), "; compare it with 0");
  }
  expect_one_type(first, args.inputs().back());
  Elementwise op(args);
  const Expr condition = op.operand(0);
  Expr a = op.stored(1);
  Expr b = scalar ? a.bits(read_element(args, "scalar", type)) : op.stored(2);
  if (is_reversed(args)) std::swap(a, b);
  return op.stored_result(select(condition, a, b), type);
}

Operation iota_op(OpArgs& args) {
  args.expect_inputs(0);
  const Shape shape = read_shape(args, "shape");
  const std::int64_t given = args.integer("axis");
  if (given < -shape.rank() || given >= shape.rank()) {
    fail(ErrorCode::invalid_argument, "axis ", given, " is out of range for the shape ", shape);
  }
  const int axis = static_cast<int>(given < 0 ? given + shape.rank() : given);
  const DType type = parse_dtype(args.word("dtype"));
  const DType counter =
      shape[axis] <= std::numeric_limits<std::int32_t>::max() ? DType::i32 : DType::i64;
  ExpressionBuilder builder;
  const Expr element = cast_element(builder.index(counter, axis), counter, type, false);
  return expression_operation(args, builder.finish({&element.id, 1}), {}, type, shape);
}

}  // namespace

OpFamily logic_family() {
  using enum Takes;
  return {
      binary_op<compared<Opcode::eq>, anything>("eq", "a == b, as bool. NaN equals nothing."),
      binary_op<differs, anything>("ne", "a != b, as bool. NaN differs from everything."),
      binary_op<compared<Opcode::lt>, anything>("lt", "a < b, as bool."),
      binary_op<compared<Opcode::le>, anything>("le", "a <= b, as bool."),
      binary_op<compared<Opcode::lt, true>, anything>("gt", "a > b, as bool."),
      binary_op<compared<Opcode::le, true>, anything>("ge", "a >= b, as bool."),
      {"select", select_op, "condition a b", operand_fields(),
       "`a` where the bool condition holds, and else `b`."},
      binary_op<(operator&), bits>("and", "a & b, on bool and integers."),
      binary_op<(operator|), bits>("or", "a | b, on bool and integers."),
      binary_op<(operator^), bits>("xor", "a ^ b, on bool and integers."),
      unary_op<(operator~), bits>("not", "~x, on bool and integers."),
      binary_op<shifted_by<Opcode::shl>, integers>(
          "shl", "a << b. The count is clamped to 0 up to the type's bits."),
      binary_op<shifted_by<Opcode::shr>, integers>(
          "shr", "a >> b, which keeps the sign. The count is clamped to 0 up to the type's bits."),
      binary_op<(operator/), integers>("floor_div",
                                       "The quotient of integers, rounded down. By zero it is 0."),
      binary_op<modulo, integers>(
          "mod", "The remainder of integers, with the divisor's sign. By zero it is 0.")};
}

OpFamily function_family() {
  using enum Takes;
  return {
      unary_op<rounded_by<Opcode::floor>, floats>("floor", "Rounds floats down."),
      unary_op<rounded_by<Opcode::ceil>, floats>("ceil", "Rounds floats up."),
      unary_op<rounded_by<Opcode::round>, floats>("round", "Rounds floats, with halves to even."),
      unary_op<exp, floats>("exp", "The exponential of floats, within 4 ulp."),
      unary_op<log, floats>("log", "The natural logarithm of floats, within 4 ulp."),
      unary_op<tanh, floats>("tanh", "The hyperbolic tangent of floats, within 4 ulp."),
      unary_op<sigmoid, floats>("sigmoid", "1 / (1 + exp(-x)) of floats, within 4 ulp."),
      unary_op<erf, floats>("erf", "The error function of floats, within 4 ulp."),
      unary_op<sin, floats>("sin", "The sine of floats, within 4 ulp."),
      unary_op<cos, floats>("cos", "The cosine of floats, within 4 ulp."),
      binary_op<pow, floats>("pow", "a to the power of b, on floats, within 4 ulp."),
      binary_op<atan2, floats>("atan2", "The angle of the point (b, a), on floats, within 4 ulp."),
      {"iota",
       iota_op,
       "",
       {{"shape", FieldKind::integers}, {"axis", FieldKind::integer}, {"dtype", FieldKind::dtype}},
       "Each element's index on one axis, cast to the type."}};
}

}  // namespace mullion::detail
