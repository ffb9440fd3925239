// Vector arithmetic as Mullion defines it, where Highway's differs or is missing on some target.
// Include it after hwy/highway.h: it is compiled once for each instruction set.

#if defined(MULLION_KERNELS_SIMD_ARITHMETIC_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef MULLION_KERNELS_SIMD_ARITHMETIC_INL_H
#undef MULLION_KERNELS_SIMD_ARITHMETIC_INL_H
#else
#define MULLION_KERNELS_SIMD_ARITHMETIC_INL_H
#endif

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace mullion::detail::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

// `extreme`, which is Highway's Min or Max of `a` and `b`, with a NaN wherever either has one.
template <class V>
HWY_INLINE V restore_nan(V extreme, V a, [[maybe_unused]] V b) {
  if constexpr (hwy::IsFloat<hn::TFromV<V>>()) {
    auto lost = hn::IsNaN(a);
    // Given a NaN, x86 returns the second operand.
    if constexpr (!HWY_ARCH_X86) lost = hn::Or(lost, hn::IsNaN(b));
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

}  // namespace mullion::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
