// Lookups in two vectors, and partial stores, which Highway 1.0 lacks. Include this after
// hwy/highway.h: it is compiled once for each instruction set.

#if defined(MULLION_KERNELS_RESIZE_LOOKUP_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef MULLION_KERNELS_RESIZE_LOOKUP_INL_H
#undef MULLION_KERNELS_RESIZE_LOOKUP_INL_H
#else
#define MULLION_KERNELS_RESIZE_LOOKUP_INL_H
#endif

#include <hwy/highway.h>

#include <cstdint>
#include <cstring>

#include "mullion/kernels/sliding/sweep-inl.h"

HWY_BEFORE_NAMESPACE();
namespace mullion::detail::HWY_NAMESPACE {

// Indices count through `low` and on into `high`. Lanes are of 4 or 8 bytes, or are 16 bytes.
template <class V, class Indices>
HWY_INLINE V lookup_in_pair(V low, V high, Indices indices) {
  const hn::DFromV<V> d;
  const hn::DFromV<Indices> di;
  constexpr std::size_t lane = sizeof(hn::TFromV<V>);
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
  if constexpr (sizeof(V) == 64) {
    const auto a = hn::BitCast(di, low).raw;
    const auto b = hn::BitCast(di, high).raw;
    return hn::BitCast(d, Indices{lane == 4 ? _mm512_permutex2var_epi32(a, indices.raw, b)
                                            : _mm512_permutex2var_epi64(a, indices.raw, b)});
  }
#endif
  const auto last = hn::Set(di, lanes_of<decltype(d)> - 1);
  const auto in_high = hn::RebindMask(d, hn::Gt(indices, last));
  if constexpr (lane == 1) {
    const auto within = hn::BitCast(d, hn::And(indices, last));
    return hn::IfThenElse(in_high, hn::TableLookupBytes(high, within),
                          hn::TableLookupBytes(low, within));
  } else {
    const auto within = hn::IndicesFromVec(d, hn::And(indices, last));
    return hn::IfThenElse(in_high, hn::TableLookupLanes(high, within),
                          hn::TableLookupLanes(low, within));
  }
}

// Writes `count` lanes, and touches no others.
template <class D>
HWY_INLINE void store_first(hn::Vec<D> value, D d, hn::TFromD<D>* out, std::int64_t count) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
  hn::BlendedStore(value, hn::FirstN(d, count), d, out);
#else
  HWY_ALIGN hn::TFromD<D> lanes[lanes_of<D>];
  hn::Store(value, d, lanes);
  std::memcpy(out, lanes, count * sizeof(lanes[0]));
#endif
}

}  // namespace mullion::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
