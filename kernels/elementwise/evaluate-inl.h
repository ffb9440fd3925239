// What each arithmetic opcode does to a vector. The machine and the row functions share it, which
// is why they agree. Include it after hwy/highway.h: it is compiled once for each instruction set.

#if defined(MULLION_KERNELS_ELEMENTWISE_EVALUATE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef MULLION_KERNELS_ELEMENTWISE_EVALUATE_INL_H
#undef MULLION_KERNELS_ELEMENTWISE_EVALUATE_INL_H
#else
#define MULLION_KERNELS_ELEMENTWISE_EVALUATE_INL_H
#endif

#include <hwy/highway.h>

#include <cstdint>
#include <cstring>

#include "mullion/kernels/elementwise/expression.h"
#include "mullion/kernels/simd/arithmetic-inl.h"

HWY_BEFORE_NAMESPACE();
namespace mullion::detail::HWY_NAMESPACE {

// A unary opcode ignores `b`.
template <Opcode opcode, class V>
HWY_INLINE V evaluate(V a, [[maybe_unused]] V b) {
  if constexpr (opcode == Opcode::add) return hn::Add(a, b);
  if constexpr (opcode == Opcode::sub) return hn::Sub(a, b);
  if constexpr (opcode == Opcode::mul) return multiply(a, b);
  if constexpr (opcode == Opcode::div) return hn::Div(a, b);
  if constexpr (opcode == Opcode::min) return minimum(a, b);
  if constexpr (opcode == Opcode::max) return maximum(a, b);
  if constexpr (opcode == Opcode::neg) return hn::Neg(a);
  if constexpr (opcode == Opcode::abs) return hn::Abs(a);
  if constexpr (opcode == Opcode::sqrt) return hn::Sqrt(a);
}

// A constant's bytes, in every lane.
template <class D>
HWY_INLINE hn::Vec<D> splat(D d, const std::uint64_t& bits) {
  hn::TFromD<D> value;
  std::memcpy(&value, &bits, sizeof(value));
  return hn::Set(d, value);
}

}  // namespace mullion::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
