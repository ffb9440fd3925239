#include "mullion/kernels/elementwise/elementwise.h"

#include <utility>

#include "mullion/windows/detail/broadcast.h"

namespace mullion::detail {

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

}  // namespace mullion::detail
