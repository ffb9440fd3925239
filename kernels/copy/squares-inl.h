// Transposes squares of elements within the 128-bit blocks of vectors, which every instruction set
// shuffles cheaply. A wider vector holds several squares, one below the other.
#if defined(MULLION_COPY_SQUARES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef MULLION_COPY_SQUARES_INL_H
#undef MULLION_COPY_SQUARES_INL_H
#else
#define MULLION_COPY_SQUARES_INL_H
#endif

#include <hwy/highway.h>

#include "mullion/kernels/copy/moves-inl.h"

HWY_BEFORE_NAMESPACE();
namespace mullion::detail::HWY_NAMESPACE {

// The side of the square that 128-bit vectors transpose.
template <class T>
constexpr int side_of = 16 / sizeof(T);

// Transposes the square in each 128-bit block of `side` vectors, by rounds of perfect shuffles.
template <class D, class V>
HWY_INLINE void transpose_blocks(D d, V* v) {
  constexpr int side = side_of<hn::TFromD<D>>;
  HWY_UNROLL(4)
  for (int round = 1; round < side; round *= 2) {
    V next[side];
    HWY_UNROLL(8)
    for (int i = 0; i < side / 2; ++i) {
      next[2 * i] = hn::InterleaveLower(d, v[i], v[i + side / 2]);
      next[2 * i + 1] = hn::InterleaveUpper(d, v[i], v[i + side / 2]);
    }
    HWY_UNROLL(16)
    for (int i = 0; i < side; ++i) v[i] = next[i];
  }
}

// Each 128-bit block comes from a line that is a square further on.
template <class D, class Line>
HWY_INLINE auto load_blocks(D d, const Line& line, int first) {
  using T = hn::TFromD<D>;
  if constexpr (hn::MaxLanes(D()) == side_of<T>) {
    return hn::LoadU(d, lanes_at<T>(line(first)));
  } else {
    const hn::Half<D> half;
    return hn::Combine(d, load_blocks(half, line, first + hn::MaxLanes(half)),
                       load_blocks(half, line, first));
  }
}

// Reads 16 bytes of a vector's worth of lines, which `line` gives, as `side` vectors for the
// target.
template <class D, class V, class Line>
HWY_INLINE void load_squares(D d, const Line& line, V* v) {
  HWY_UNROLL(16)
  for (int i = 0; i < side_of<hn::TFromD<D>>; ++i) v[i] = load_blocks(d, line, i);
  transpose_blocks(d, v);
}

}  // namespace mullion::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
