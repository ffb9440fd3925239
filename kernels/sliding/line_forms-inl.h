// The forms of a line of taps. Each says which weights it fits, and sums `size` values with them.
// In a `unit` form the last weight is 1. Include this after hwy/highway.h: it is compiled once for
// each instruction set.

#if defined(MULLION_KERNELS_SLIDING_LINE_FORMS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef MULLION_KERNELS_SLIDING_LINE_FORMS_INL_H
#undef MULLION_KERNELS_SLIDING_LINE_FORMS_INL_H
#else
#define MULLION_KERNELS_SLIDING_LINE_FORMS_INL_H
#endif

#include <hwy/highway.h>

#include <algorithm>

#include "mullion/kernels/sliding/stencil_passes.h"
#include "mullion/kernels/sliding/sweep-inl.h"

HWY_BEFORE_NAMESPACE();
namespace mullion::detail::HWY_NAMESPACE {

struct One {
  static constexpr int size = 1;
  static bool fits(const Weights& weights) { return weights == Weights{1}; }
  template <class V>
  static HWY_INLINE V sum(const V* values, const V* /*weights*/) {
    return values[0];
  }
};

template <int taps>
struct Full {
  static constexpr int size = taps;
  static bool fits(const Weights& weights) {
    return weights.size() == size && std::count(weights.begin(), weights.end(), 0.0) == 0;
  }
  template <class V>
  static HWY_INLINE V sum(const V* values, const V* weights) {
    V total = hn::Mul(values[0], weights[0]);
    MULLION_UNROLL
    for (int k = 1; k < size; ++k) total = hn::MulAdd(values[k], weights[k], total);
    return total;
  }
};

template <int taps, bool unit = false>
struct Symmetric {
  static constexpr int size = taps;
  static bool fits(const Weights& weights) {
    return Full<size>::fits(weights) && (!unit || weights.back() == 1) &&
           std::equal(weights.begin(), weights.end(), weights.rbegin());
  }
  template <class V>
  static HWY_INLINE V sum(const V* values, const V* weights) {
    V total = hn::Add(values[0], values[size - 1]);
    if constexpr (!unit) total = hn::Mul(total, weights[0]);
    MULLION_UNROLL
    for (int k = 1; k < size / 2; ++k) {
      total = hn::MulAdd(hn::Add(values[k], values[size - 1 - k]), weights[k], total);
    }
    return hn::MulAdd(values[size / 2], weights[size / 2], total);
  }
};

template <bool unit = false>
struct Difference {
  static constexpr int size = 3;
  static bool fits(const Weights& weights) {
    const double last = weights.back();
    return (unit ? last == 1 : last != 0) && weights == Weights{-last, 0, last};
  }
  template <class V>
  static HWY_INLINE V sum(const V* values, const V* weights) {
    const V difference = hn::Sub(values[2], values[0]);
    return unit ? difference : hn::Mul(difference, weights[2]);
  }
};

}  // namespace mullion::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
