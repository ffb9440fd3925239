#include <cstdint>
#include <type_traits>

#include "mullion/kernels/elementwise/row_functions.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "mullion/kernels/elementwise/row_arithmetic.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "mullion/kernels/elementwise/evaluate-inl.h"

HWY_BEFORE_NAMESPACE();
namespace mullion::detail::HWY_NAMESPACE {
namespace {

template <class T, Opcode opcode>
void arithmetic_row(const RowArgs& args) {
  const hn::ScalableTag<T> d;
  const auto lanes = static_cast<std::int64_t>(hn::Lanes(d));
  // The scalar is a row of one vector that does not advance.
  HWY_ALIGN T scalar[widest_vector / sizeof(T)];
  hn::Store(splat(d, args.scalar), d, scalar);
  const T* a = args.a ? static_cast<const T*>(args.a) : scalar;
  const T* b = args.b ? static_cast<const T*>(args.b) : scalar;
  const std::int64_t a_step = args.a ? lanes : 0;
  const std::int64_t b_step = args.b ? lanes : 0;
  T* out = static_cast<T*>(args.out);
  for (const T* end = out + args.count; out != end; out += lanes, a += a_step, b += b_step) {
    hn::StoreU(evaluate<opcode>(hn::LoadU(d, a), hn::LoadU(d, b)), d, out);
  }
}

struct PickArithmetic {
  template <class T>
  static RowFunction of(Opcode opcode) {
    if (opcode == Opcode::add) return arithmetic_row<Wrapping<T>, Opcode::add>;
    if (opcode == Opcode::sub) return arithmetic_row<Wrapping<T>, Opcode::sub>;
    if (opcode == Opcode::mul) return arithmetic_row<Wrapping<T>, Opcode::mul>;
    if (opcode == Opcode::min) return arithmetic_row<T, Opcode::min>;
    if (opcode == Opcode::max) return arithmetic_row<T, Opcode::max>;
    if constexpr (std::is_floating_point_v<T>) {
      if (opcode == Opcode::div) return arithmetic_row<T, Opcode::div>;
      if (opcode == Opcode::neg) return arithmetic_row<T, Opcode::neg>;
      if (opcode == Opcode::abs) return arithmetic_row<T, Opcode::abs>;
      if (opcode == Opcode::sqrt) return arithmetic_row<T, Opcode::sqrt>;
    }
    return nullptr;
  }
};

RowFunction pick_arithmetic(const Instruction& instruction) {
  return for_arithmetic_type<PickArithmetic>(instruction.type, instruction.opcode);
}

}  // namespace
}  // namespace mullion::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace mullion::detail {

HWY_EXPORT(pick_arithmetic);

RowFunction find_arithmetic(const Instruction& instruction) {
  return HWY_DYNAMIC_DISPATCH(pick_arithmetic)(instruction);
}

}  // namespace mullion::detail
#endif
