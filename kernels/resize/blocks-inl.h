// Vectors as blocks of 16 bytes, within which every instruction set shuffles cheaply. Include this
// after hwy/highway.h: it is compiled once for each instruction set.

#if defined(MULLION_KERNELS_RESIZE_BLOCKS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef MULLION_KERNELS_RESIZE_BLOCKS_INL_H
#undef MULLION_KERNELS_RESIZE_BLOCKS_INL_H
#else
#define MULLION_KERNELS_RESIZE_BLOCKS_INL_H
#endif

#include <hwy/highway.h>

#include <cstdint>

#include "mullion/kernels/sliding/sweep-inl.h"

HWY_BEFORE_NAMESPACE();
namespace mullion::detail::HWY_NAMESPACE {

inline constexpr std::int64_t block_size = 16;

// Block b is the 16 bytes from element `at` of lines[b * step].
template <int step, class D>
HWY_INLINE hn::Vec<D> load_blocks(D d, const hn::TFromD<D>* const* lines, std::int64_t at) {
  constexpr int blocks = sizeof(hn::Vec<D>) / block_size;
  if constexpr (blocks == 1) {
    return hn::LoadU(d, *lines + at);
  } else {
    const hn::Half<D> half;
    return hn::Combine(d, load_blocks<step>(half, lines + blocks / 2 * step, at),
                       load_blocks<step>(half, lines, at));
  }
}

template <int step, class D>
HWY_INLINE void store_blocks(hn::Vec<D> value, D d, hn::TFromD<D>* const* lines, std::int64_t at) {
  constexpr int blocks = sizeof(hn::Vec<D>) / block_size;
  if constexpr (blocks == 1) {
    hn::StoreU(value, d, *lines + at);
  } else {
    const hn::Half<D> half;
    store_blocks<step>(hn::LowerHalf(half, value), half, lines, at);
    store_blocks<step>(hn::UpperHalf(half, value), half, lines + blocks / 2 * step, at);
  }
}

// Within each block, lane j of vector k changes places with lane k of vector j.
template <class D>
HWY_INLINE void transpose_blocks(D d, hn::Vec<D> (&v)[2]) {
  const auto first = hn::InterleaveLower(d, v[0], v[1]);
  v[1] = hn::InterleaveUpper(d, v[0], v[1]);
  v[0] = first;
}

template <class D>
HWY_INLINE void transpose_blocks(D d, hn::Vec<D> (&v)[4]) {
  const hn::Repartition<std::uint64_t, D> d64;
  hn::Vec<decltype(d64)> low[] = {hn::BitCast(d64, hn::InterleaveLower(d, v[0], v[1])),
                                  hn::BitCast(d64, hn::InterleaveLower(d, v[2], v[3]))};
  hn::Vec<decltype(d64)> high[] = {hn::BitCast(d64, hn::InterleaveUpper(d, v[0], v[1])),
                                   hn::BitCast(d64, hn::InterleaveUpper(d, v[2], v[3]))};
  transpose_blocks(d64, low);
  transpose_blocks(d64, high);
  v[0] = hn::BitCast(d, low[0]);
  v[1] = hn::BitCast(d, low[1]);
  v[2] = hn::BitCast(d, high[0]);
  v[3] = hn::BitCast(d, high[1]);
}

// Each lane of `a` and `b` is two `int16_t`. Adds both of their products to `sum`.
template <class D, class V>
HWY_INLINE V add_pair_products(D d, V a, V b, V sum) {
  const hn::Repartition<std::int16_t, D> d16;
  V rest = hn::Zero(d);
  const V some =
      hn::ReorderWidenMulAccumulate(d, hn::BitCast(d16, a), hn::BitCast(d16, b), hn::Zero(d), rest);
  sum = hn::Add(sum, hn::RearrangeToOddPlusEven(some, rest));
#if HWY_ARCH_X86 && !defined(__clang__)
  asm("" : "+v"(sum.raw));  // Left alone, GCC keeps each sum of a loop in two registers.
#endif
  return sum;
}

// Clamps `int32_t` to bytes. Each block holds the lanes of that block of v[0], then of v[1]...
template <class D, class V>
HWY_INLINE hn::Vec<D> pack_blocks([[maybe_unused]] D d, const V (&v)[4]) {
#if HWY_ARCH_X86
  if constexpr (sizeof(V) == 64) {
    return {_mm512_packus_epi16(_mm512_packs_epi32(v[0].raw, v[1].raw),
                                _mm512_packs_epi32(v[2].raw, v[3].raw))};
  } else if constexpr (sizeof(V) == 32) {
    return {_mm256_packus_epi16(_mm256_packs_epi32(v[0].raw, v[1].raw),
                                _mm256_packs_epi32(v[2].raw, v[3].raw))};
  } else {
    return {
        _mm_packus_epi16(_mm_packs_epi32(v[0].raw, v[1].raw), _mm_packs_epi32(v[2].raw, v[3].raw))};
  }
#else
  const hn::Full128<std::int16_t> d16;
  const hn::Full64<std::int16_t> half16;
  const hn::Half<D> half;
  const auto low = hn::Combine(d16, hn::DemoteTo(half16, v[1]), hn::DemoteTo(half16, v[0]));
  const auto high = hn::Combine(d16, hn::DemoteTo(half16, v[3]), hn::DemoteTo(half16, v[2]));
  return hn::Combine(d, hn::DemoteTo(half, high), hn::DemoteTo(half, low));
#endif
}

}  // namespace mullion::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
