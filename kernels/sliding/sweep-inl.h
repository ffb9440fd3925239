// Covers a band of the output with vectors, and never leaves it. What differs between kernels is a
// body, which computes one column of vectors from the top of the band to its bottom:
//
//   struct Body {
//     using T = float;
//     static constexpr int vectors = 2;  // Side by side in the widest column.
//     static constexpr int stride = 1;   // In the input, from one lane to the next.
//     template <int U, class D>
//     void column(D d, const T* in, T* out, Loop rows, bool stream) const;
//   };
//
// A tail is a column that overlaps the one before it, and a narrow band takes shorter vectors,
// down to one lane. So every element goes through the same arithmetic, wherever its tile ends.
// Include this after hwy/highway.h: it is compiled once for each instruction set.

#if defined(MULLION_KERNELS_SLIDING_SWEEP_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef MULLION_KERNELS_SLIDING_SWEEP_INL_H
#undef MULLION_KERNELS_SLIDING_SWEEP_INL_H
#else
#define MULLION_KERNELS_SLIDING_SWEEP_INL_H
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <cstdint>

#include "mullion/core/detail/math.h"
#include "mullion/kernels/sliding/tile_loops.h"

// For loops over an array of vectors, which stays in registers only if they are unrolled.
#define MULLION_UNROLL HWY_UNROLL(8)

HWY_BEFORE_NAMESPACE();
namespace mullion::detail::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

template <class D>
inline constexpr std::int64_t lanes_of = hn::MaxLanes(D());

// How many vectors side by side can keep a few rows in registers: AVX-512 has twice as many.
inline constexpr int column_vectors = HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3 ? 4 : 2;

// Left alone, GCC loads a vector again for each of its uses, and loads are what limits these loops.
template <class D>
HWY_INLINE hn::Vec<D> load_once(D d, const hn::TFromD<D>* in) {
  hn::Vec<D> value = hn::LoadU(d, in);
#if HWY_ARCH_X86 && !defined(__clang__) && HWY_TARGET <= HWY_AVX2
  asm("" : "+v"(value.raw));
#endif
  return value;
}

// Two rows in a turn spare most moves between the registers that one row hands to the next.
template <bool in_pairs, class WriteRow>
HWY_INLINE void for_each_row(std::int64_t count, const WriteRow& write_row) {
  HWY_UNROLL(1)
  for (std::int64_t y = 0; y < count; ++y) {
    write_row(y);
    if constexpr (in_pairs) {
      if (++y == count) break;
      write_row(y);
    }
  }
}

// Stores one row of a column.
template <int U, class D>
HWY_INLINE void store_row(D d, const hn::Vec<D> (&values)[U], hn::TFromD<D>* out, bool stream) {
  if constexpr (U > 1 || sizeof(values) == cache_line) {
    if (HWY_UNLIKELY(stream)) {
      MULLION_UNROLL
      for (int u = 0; u < U; ++u) hn::Stream(values[u], d, out + u * lanes_of<D>);
      return;
    }
  }
  MULLION_UNROLL
  for (int u = 0; u < U; ++u) hn::StoreU(values[u], d, out + u * lanes_of<D>);
}

// Columns from `x` on, one vector wide: the shortest vector that covers them, or else the longest
// of at most `lanes` that fits.
template <int lanes, class Body, class T>
HWY_INLINE void sweep_narrow(const Body& body, const T* in, T* out, std::int64_t x, Loop columns,
                             Loop rows, bool stream) {
  constexpr int quadword = 16 / sizeof(T);
  constexpr int fewer = lanes > quadword ? quadword : lanes > 4 ? 4 : 1;
  if (lanes == 1 || (columns.in == Body::stride && columns.count >= lanes)) {
    for (; columns.count - x > (lanes > quadword ? fewer : 0); x += lanes) {
      const std::int64_t at = std::min(x, columns.count - lanes);
      body.template column<1>(hn::CappedTag<T, lanes>(), in + at * columns.in, out + at, rows,
                              stream);
    }
  }
  if constexpr (lanes > 1) {
    if (x < columns.count) sweep_narrow<fewer>(body, in, out, x, columns, rows, false);
  }
}

template <class Body>
HWY_INLINE void sweep_band(const Body body, const Band& band) {
  using T = typename Body::T;
  constexpr std::int64_t lanes = lanes_of<hn::ScalableTag<T>>;
  constexpr std::int64_t wide = lanes * Body::vectors;
  // Copies, which no store can alias, stay in registers.
  const Loop columns{band.columns.count, band.columns.in};
  const Loop rows{band.height, band.rows.in, band.rows.out};
  const auto* in = static_cast<const T*>(band.in);
  auto* out = static_cast<T*>(band.out);
  // Streaming pays only where one row of a column fills its lines.
  const bool stream = wide * sizeof(T) >= cache_line && band.call.stream;
  std::int64_t x = 0;
  if (columns.in == Body::stride && columns.count >= wide) {
    for (; columns.count - x > wide / 2; x += wide) {
      x = std::min(x, columns.count - wide);
      if (Lookahead* ahead = band.call.lookahead) ahead->advance(rows.count * wide * sizeof(T));
      body.template column<Body::vectors>(hn::ScalableTag<T>(), in + x * Body::stride, out + x,
                                          rows, stream);
    }
  }
  if (x == columns.count) return;
  if (Lookahead* ahead = band.call.lookahead) {
    ahead->advance(rows.count * (columns.count - x) * sizeof(T));
  }
  sweep_narrow<lanes>(body, in, out, x, columns, rows, stream);
}

}  // namespace mullion::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
