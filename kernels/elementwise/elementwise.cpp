#include "mullion/kernels/elementwise/elementwise.h"

#include <utility>

#include "mullion/core/detail/text.h"
#include "mullion/windows/detail/broadcast.h"

namespace mullion::detail {
namespace {

// The type that the inputs share.
DType operand_type(const OpArgs& args, Takes takes) {
  for (const Value& input : args.inputs()) {
    if (takes < Takes::bits || input.type().quant) expect_arithmetic(input);
  }
  const Value& x = args.input(0);
  expect_one_type(x, args.inputs().back());
  const DType type = x.type().dtype;
  if (takes == Takes::floats && !is_float(type)) {
    fail(ErrorCode::invalid_argument, "needs floats, but got ", describe(x),
         "; cast it to f32 or f64");
  }
  if ((takes == Takes::integers || takes == Takes::bits) && is_float(type)) {
    fail(ErrorCode::invalid_argument, "needs integers", takes == Takes::bits ? " or bool" : "",
         ", but got ", describe(x), "; cast it first");
  }
  return type;
}

}  // namespace

Expr unpacked(Expr stored, DType type) {
  if (type == DType::boolean) return ~equals(stored, stored.bits(0));
  if (type == DType::f16) return convert(stored, DType::f32);
  if (type != DType::bf16) return stored;
  return reinterpret(convert(reinterpret(stored, DType::u16), DType::u32) << 16, DType::f32);
}

Expr packed(Expr value, DType type) {
  if (type != DType::bf16) return convert(value, in_memory(type));
  const Expr word = reinterpret(value, DType::u32);
  const Expr upper = word >> 16;
  const Expr nearest = (word + (upper & word.bits(1)) + word.bits(0x7fff)) >> 16;
  const Expr bits = select(equals(value, value), nearest, upper | word.bits(0x40));
  return reinterpret(convert(bits, DType::u16), DType::bf16);
}

Operation copying_operation(const OpArgs& args, const Read& read, const Shape& shape) {
  const Type type = args.input(0).type();
  return expression_operation(args, {{{Opcode::tap, in_memory(type.dtype)}}, {Tap{}}, {0}}, {read},
                              type, shape);
}

Expr Elementwise::stored(int input) {
  return builder_.tap(in_memory(args_.input(input).type().dtype), {input});
}

Operation Elementwise::stored_result(Expr stored, const Type& type) {
  const Shape shape = broadcast_shape(args_.inputs());
  std::vector<Read> reads;
  reads.reserve(args_.inputs().size());
  for (const Value& input : args_.inputs()) reads.push_back(broadcast_read(input.shape(), shape));
  return expression_operation(args_, builder_.finish({&stored.id, 1}), std::move(reads), type,
                              shape);
}

std::vector<OpField> operand_fields() {
  return {{"scalar", FieldKind::operand, nullptr}, {"reverse", FieldKind::flag, false}};
}

bool expect_operands(OpArgs& args, std::size_t count) {
  const bool scalar = args.has("scalar");
  if (args.inputs().size() + (scalar ? 1 : 0) == count) return scalar;
  fail(ErrorCode::invalid_argument,
       count == 2 ? "takes two inputs, or one" : "takes three inputs, or two",
       " and \"scalar\", but got ", args.inputs().size(),
       scalar ? " and \"scalar\"" : " and no \"scalar\"");
}

void expect_one_type(const Value& a, const Value& b) {
  if (a.type() == b.type()) return;
  fail(ErrorCode::invalid_argument, describe(a), " and ", describe(b),
       " differ in type; cast one of them");
}

Operation unary_operation(OpArgs& args, Expr (*function)(Expr), Takes takes) {
  args.expect_inputs(1);
  const DType type = operand_type(args, takes);
  Elementwise op(args);
  return op.result(function(op.operand(0)), type);
}

Operation binary_operation(OpArgs& args, Expr (*function)(Expr, Expr), Takes takes) {
  const bool scalar = expect_operands(args, 2);
  const DType type = operand_type(args, takes);
  Elementwise op(args);
  Expr a = op.operand(0);
  Expr b = scalar ? op.constant(type, read_element(args, "scalar", type)) : op.operand(1);
  if (is_reversed(args)) std::swap(a, b);
  const Expr result = function(a, b);
  return op.result(result, result.type() == DType::boolean ? DType::boolean : type);
}

}  // namespace mullion::detail
