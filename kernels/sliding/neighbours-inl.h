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

// Half of all unaligned 32-byte loads cross a cache line, and cost two. Where taps are adjacent
// elements, every other vector can instead be shuffled out of the two beside it.
template <class T>
inline constexpr bool shuffles_neighbours = HWY_TARGET == HWY_AVX2&& std::is_same_v<T, float>;

// `count` vectors, `step` elements apart. With `adjacent`, the step is 1.
template <bool adjacent, int count, class D>
HWY_INLINE void load_neighbours(D d, const hn::TFromD<D>* in, std::int64_t step,
                                hn::Vec<D> (&values)[count]) {
  MULLION_UNROLL
  for (int k = 0; k < count; ++k) values[k] = hn::LoadU(d, in + k * (adjacent ? 1 : step));
#if HWY_TARGET == HWY_AVX2
  if constexpr (adjacent && std::is_same_v<hn::Vec<D>, hn::Vec256<float>>) {
    MULLION_UNROLL
    for (int k = 1; k + 1 < count; k += 2) {
      values[k].raw =
          _mm256_shuffle_ps(values[k - 1].raw, values[k + 1].raw, _MM_SHUFFLE(2, 1, 2, 1));
    }
  }
#endif
}

}  // namespace mullion::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
