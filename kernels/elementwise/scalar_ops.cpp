// Comparisons, logic, whole numbers, functions and iota.
#include <bit>
#include <limits>
#include <utility>

#include "mullion/core/detail/text.h"
#include "mullion/kernels/elementwise/elementary.h"
#include "mullion/kernels/elementwise/elementwise.h"

namespace mullion::detail {
namespace {

template <Expr (*function)(Expr), Takes takes = Takes::floats>
Operation unary_op(OpArgs& args) {
  return unary_operation(args, function, takes);
}

template <Expr (*function)(Expr, Expr), Takes takes>
Operation binary_op(OpArgs& args) {
  return binary_operation(args, function, takes);
}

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
  expect_fields(args, {"shape", "axis", "dtype"});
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

std::span<const BuiltInOp> scalar_family() {
  using enum Takes;
  static constexpr BuiltInOp ops[] = {{"eq", binary_op<compared<Opcode::eq>, anything>},
                                      {"ne", binary_op<differs, anything>},
                                      {"lt", binary_op<compared<Opcode::lt>, anything>},
                                      {"le", binary_op<compared<Opcode::le>, anything>},
                                      {"gt", binary_op<compared<Opcode::lt, true>, anything>},
                                      {"ge", binary_op<compared<Opcode::le, true>, anything>},
                                      {"select", select_op},
                                      {"and", binary_op<(operator&), bits>},
                                      {"or", binary_op<(operator|), bits>},
                                      {"xor", binary_op<(operator^), bits>},
                                      {"not", unary_op<(operator~), bits>},
                                      {"shl", binary_op<shifted_by<Opcode::shl>, integers>},
                                      {"shr", binary_op<shifted_by<Opcode::shr>, integers>},
                                      {"floor_div", binary_op<(operator/), integers>},
                                      {"mod", binary_op<modulo, integers>},
                                      {"floor", unary_op<rounded_by<Opcode::floor>>},
                                      {"ceil", unary_op<rounded_by<Opcode::ceil>>},
                                      {"round", unary_op<rounded_by<Opcode::round>>},
                                      {"exp", unary_op<exp>},
                                      {"log", unary_op<log>},
                                      {"tanh", unary_op<tanh>},
                                      {"sigmoid", unary_op<sigmoid>},
                                      {"erf", unary_op<erf>},
                                      {"sin", unary_op<sin>},
                                      {"cos", unary_op<cos>},
                                      {"pow", binary_op<pow, floats>},
                                      {"atan2", binary_op<atan2, floats>},
                                      {.name = "iota", .build = iota_op, .is_source = true}};
  return ops;
}

}  // namespace mullion::detail
