// Vector arithmetic as Mullion defines it, where Highway's differs or is missing on some target.
// Include it after hwy/highway.h: it is compiled once for each instruction set.

#if defined(MULLION_KERNELS_SIMD_ARITHMETIC_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef MULLION_KERNELS_SIMD_ARITHMETIC_INL_H
#undef MULLION_KERNELS_SIMD_ARITHMETIC_INL_H
#else
#define MULLION_KERNELS_SIMD_ARITHMETIC_INL_H
#endif

#include <hwy/highway.h>

#include <cstdint>

#include "mullion/kernels/simd/dispatch.h"

HWY_BEFORE_NAMESPACE();
namespace mullion::detail::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

template <class T>
using BoundedTag = hn::CappedTag<T, max_vector_bytes / sizeof(T)>;

// `extreme`, which is Highway's Min or Max of `a` and `b`, with a NaN wherever either has one.
template <class V>
HWY_INLINE V restore_nan(V extreme, V a, [[maybe_unused]] V b) {
  if constexpr (hwy::IsFloat<hn::TFromV<V>>()) {
    auto lost = hn::IsNaN(a);
    // Given a NaN, x86 returns the second operand.
    if constexpr (!HWY_ARCH_X86) lost = hn::Or(lost, hn::IsNaN(b));
    if constexpr (HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3) return hn::IfThenElse(lost, a, extreme);
    return hn::Or(extreme, hn::VecFromMask(hn::DFromV<V>(), lost));
  } else {
    return extreme;
  }
}

// For every lane type. NaN propagates.
template <class V>
HWY_INLINE V minimum(V a, V b) {
  return restore_nan(hn::Min(a, b), a, b);
}

template <class V>
HWY_INLINE V maximum(V a, V b) {
  return restore_nan(hn::Max(a, b), a, b);
}

// For floats and unsigned integers, which wrap.
template <class V>
HWY_INLINE V multiply(V a, V b) {
  const hn::DFromV<V> d;
  if constexpr (sizeof(hn::TFromV<V>) == 1) {
    // x86 has no 8-bit multiply, so even and odd bytes go through the 16-bit one.
    const hn::Repartition<std::uint16_t, decltype(d)> pairs;
    const auto x = hn::BitCast(pairs, a);
    const auto y = hn::BitCast(pairs, b);
    const auto low = hn::Set(pairs, 0xff);
    const auto odd = hn::Mul(hn::ShiftRight<8>(x), hn::AndNot(low, y));
    return hn::BitCast(d, hn::Or(hn::And(hn::Mul(x, y), low), odd));
  } else {
    return hn::Mul(a, b);
  }
}

}  // namespace mullion::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
