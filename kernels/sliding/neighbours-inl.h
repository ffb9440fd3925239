// Loads the vectors under a short line of taps. Include this after hwy/highway.h: it is compiled
// once for each instruction set.

#if defined(MULLION_KERNELS_SLIDING_NEIGHBOURS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef MULLION_KERNELS_SLIDING_NEIGHBOURS_INL_H
#undef MULLION_KERNELS_SLIDING_NEIGHBOURS_INL_H
#else
#define MULLION_KERNELS_SLIDING_NEIGHBOURS_INL_H
#endif

#include <hwy/highway.h>

#include <cstdint>
#include <type_traits>

#include "mullion/kernels/sliding/sweep-inl.h"

HWY_BEFORE_NAMESPACE();
namespace mullion::detail::HWY_NAMESPACE {

// A load that crosses a cache line costs two. Where taps are adjacent elements, most can instead be
// shuffled out of the vectors beside them.
template <class T>
inline constexpr bool shuffles_neighbours =
    HWY_ARCH_X86&& HWY_TARGET <= HWY_AVX2&& std::is_same_v<T, float>;

// On AVX-512, replaces the taps from `at` on that lie between the anchors of two vectors.
template <int anchor, int at = 0, int U, int count, class V>
HWY_INLINE void shift_between_anchors([[maybe_unused]] V (&values)[U][count]) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
  if constexpr (at < U * count) {
    constexpr int u = at / count;
    constexpr int k = at % count;
    constexpr int low = k < anchor ? u - 1 : u;
    if constexpr (k != anchor && low >= 0 && low + 1 < U) {
      values[u][k].raw = _mm512_castsi512_ps(_mm512_alignr_epi32(
          _mm512_castps_si512(values[low + 1][anchor].raw),
          _mm512_castps_si512(values[low][anchor].raw), (k - anchor + 16) % 16));
    }
    shift_between_anchors<anchor, at + 1>(values);
  }
#endif
}

// The vector that starts one element after `before`, and one before `after`.
template <class V>
HWY_INLINE V vector_between(V before, [[maybe_unused]] V after) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
  before.raw = _mm512_shuffle_ps(before.raw, after.raw, _MM_SHUFFLE(2, 1, 2, 1));
#elif HWY_TARGET == HWY_AVX2
  before.raw = _mm256_shuffle_ps(before.raw, after.raw, _MM_SHUFFLE(2, 1, 2, 1));
#endif
  return before;
}

// For each of U vectors side by side, `count` taps that are `step` elements apart, as `load` gives
// them for an offset and a tap. `adjacent` is for full vectors where `shuffles_neighbours` holds
// and the step is 1. The `anchor` is the tap that is likeliest to be aligned.
template <bool adjacent, int anchor, int U, int count, class D, class Load>
HWY_INLINE void load_neighbours(D /*d*/, Load load, std::int64_t step,
                                hn::Vec<D> (&values)[U][count]) {
  MULLION_UNROLL
  for (int u = 0; u < U; ++u) {
    MULLION_UNROLL
    for (int k = 0; k < count; ++k) {
      values[u][k] = load(u * lanes_of<D> + k * (adjacent ? 1 : step), k);
    }
  }
  if constexpr (adjacent) {
    shift_between_anchors<anchor>(values);
    MULLION_UNROLL
    for (auto& line : values) {
      MULLION_UNROLL
      for (int k = 1; k + 1 < count; k += 2) {
        if (k != anchor || HWY_TARGET == HWY_AVX2)
          line[k] = vector_between(line[k - 1], line[k + 1]);
      }
    }
  }
}

}  // namespace mullion::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
