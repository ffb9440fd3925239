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

#include "mullion/kernels/sliding/lookup-inl.h"
#include "mullion/kernels/sliding/sweep-inl.h"

HWY_BEFORE_NAMESPACE();
namespace mullion::detail::HWY_NAMESPACE {

#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
template <class T>
inline constexpr bool shuffles_neighbours = true;

// Whether `count` taps, `step` apart, are close enough to be shuffled.
template <class T>
bool are_close(int count, std::int64_t step) {
  return step > 0 && (count - 1) * step <= lanes_of<hn::ScalableTag<T>>;
}

// The vector that starts `shift` lanes into `low`, where `high` starts `apart` lanes after `low`.
template <class D>
HWY_INLINE hn::Vec<D> vector_between(D /*d*/, hn::Vec<D> low, hn::Vec<D> high, std::int64_t apart,
                                     std::int64_t shift) {
  const hn::RebindToSigned<D> di;
  const auto set = [di](std::int64_t value) HWY_ATTR {
    return hn::Set(di, static_cast<hn::TFromD<decltype(di)>>(value));
  };
  const auto lane = hn::Add(hn::Load(di, lane_numbers<hn::TFromD<decltype(di)>>), set(shift));
  const auto in_high = hn::Gt(lane, set(lanes_of<D> - 1));
  const auto index = hn::Add(lane, hn::IfThenElseZero(in_high, set(lanes_of<D> - apart)));
  return lookup_in_pair(low, high, index);
}
#else
template <class T>
inline constexpr bool shuffles_neighbours = HWY_TARGET == HWY_AVX2&& std::is_same_v<T, float>;

template <class T>
bool are_close(int /*count*/, std::int64_t step) {
  return step == 1;
}
#endif

// For each of U vectors side by side, `count` taps that are `step` elements apart, as `load` gives
// them for an offset and a tap. A load that
// crosses a cache line costs two, so `close` taps are shuffled out of others where that is cheaper.
// The tap that is likeliest to be aligned is the `anchor`.
template <bool close, int anchor, int U, int count, class D, class Load>
HWY_INLINE void load_neighbours([[maybe_unused]] D d, Load load, std::int64_t step,
                                hn::Vec<D> (&values)[U][count]) {
  constexpr std::int64_t lanes = lanes_of<D>;
  MULLION_UNROLL
  for (int u = 0; u < U; ++u) {
    MULLION_UNROLL
    for (int k = 0; k < count; ++k) {
      values[u][k] = load(u * lanes + k * (close && HWY_TARGET == HWY_AVX2 ? 1 : step), k);
    }
  }
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
  if constexpr (close && sizeof(values[0][0]) == 64) {
    HWY_UNROLL(32)
    for (int at = 0; at < U * count; ++at) {
      const int u = at / count;
      const int k = at % count;
      if (k == anchor || at == 0 || at == U * count - 1) continue;
      // Between two anchors, or between an anchor and the first or the last tap of all.
      const bool first = k < anchor && u == 0;
      const bool last = k > anchor && u == U - 1;
      const int before = k < anchor && !first ? u - 1 : u;
      const auto low = first ? values[0][0] : values[before][anchor];
      const auto high = last ? values[u][count - 1] : values[first ? 0 : before + 1][anchor];
      const std::int64_t apart = first ? anchor * step : last ? (count - 1 - anchor) * step : lanes;
      const std::int64_t shift = first ? k * step : (u - before) * lanes + (k - anchor) * step;
      values[u][k] = vector_between(d, low, high, apart, shift);
    }
  }
#elif HWY_TARGET == HWY_AVX2
  if constexpr (close && std::is_same_v<hn::Vec<D>, hn::Vec256<float>>) {
    MULLION_UNROLL
    for (auto& line : values) {
      MULLION_UNROLL
      for (int k = 1; k + 1 < count; k += 2) {
        line[k].raw = _mm256_shuffle_ps(line[k - 1].raw, line[k + 1].raw, _MM_SHUFFLE(2, 1, 2, 1));
      }
    }
  }
#endif
}

}  // namespace mullion::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
