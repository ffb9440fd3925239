// Covers a plane of the output with vectors, and never leaves it. What differs between kernels is a
// body, which computes one column of vectors from the top of a band of rows to its bottom:
//
//   struct Body {
//     using T = float;
//     static constexpr int vectors = 2;  // Side by side in the widest column.
//     template <int U, class D>
//     void column(D d, const T* in, T* out, Loop rows, bool stream) const;
//   };
//
// A tail is a column that overlaps the one before it, and a narrow plane takes shorter vectors,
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

// Stores one row of a column.
template <int U, class D>
HWY_INLINE void store_row(D d, const hn::Vec<D> (&values)[U], hn::TFromD<D>* out, bool stream) {
  if constexpr (U > 1) {
    if (HWY_UNLIKELY(stream)) {
      MULLION_UNROLL
      for (int u = 0; u < U; ++u) hn::Stream(values[u], d, out + u * lanes_of<D>);
      return;
    }
  }
  MULLION_UNROLL
  for (int u = 0; u < U; ++u) hn::StoreU(values[u], d, out + u * lanes_of<D>);
}

// Columns from `x` on, one vector wide: the longest vector of at most `lanes` that fits.
template <int lanes, class Body, class T>
HWY_INLINE void sweep_narrow(const Body& body, const T* in, T* out, std::int64_t x, Loop columns,
                             Loop rows) {
  if constexpr (lanes > 1) {
    constexpr int quadword = 16 / sizeof(T);
    constexpr int fewer = lanes > quadword ? quadword : lanes > 4 ? 4 : 1;
    if (columns.in != 1 || columns.count < lanes) {
      return sweep_narrow<fewer>(body, in, out, x, columns, rows);
    }
  }
  for (; x < columns.count; x += lanes) {
    const std::int64_t at = std::min(x, columns.count - lanes);
    body.template column<1>(hn::CappedTag<T, lanes>(), in + (lanes == 1 ? at * columns.in : at),
                            out + at, rows, false);
  }
}

// With `stream`, the band's rows are whole cache lines.
template <class Body, class T>
HWY_NOINLINE void sweep_band(const Body& shared, const T* in, T* out, const Loop& band_columns,
                             const Loop& band_rows, bool stream) {
  // Copies, which no store can alias, stay in registers.
  const Body body = shared;
  const Loop columns = band_columns;
  const Loop rows = band_rows;
  constexpr std::int64_t lanes = lanes_of<hn::ScalableTag<T>>;
  constexpr std::int64_t wide = lanes * Body::vectors;
  std::int64_t x = 0;
  if (columns.in == 1 && columns.count >= wide) {
    for (; columns.count - x > lanes; x += wide) {
      x = std::min(x, columns.count - wide);
      body.template column<Body::vectors>(hn::ScalableTag<T>(), in + x, out + x, rows, stream);
    }
    if (x == columns.count) return;
  }
  sweep_narrow<lanes>(body, in, out, x, columns, rows);
}

// The columns that are whole cache lines in every row, if they are worth setting apart. What is
// left on either side is nothing, or at least a vector.
template <class T>
HWY_INLINE Interval whole_lines(const T* out, const Loop& columns, const Loop& rows) {
  constexpr std::int64_t lanes = lanes_of<hn::ScalableTag<T>>;
  constexpr std::int64_t line = cache_line / sizeof(T);
  if (columns.in != 1 || (rows.count > 1 && rows.out % line != 0)) return {};
  std::int64_t lo = -reinterpret_cast<std::uintptr_t>(out) % cache_line / sizeof(T);
  if (lo > 0 && lo < lanes) lo += line;
  std::int64_t hi = lo + (columns.count - lo) / line * line;
  if (hi < columns.count && columns.count - hi < lanes) hi -= line;
  return 2 * (hi - lo) >= columns.count ? Interval{lo, hi} : Interval{};
}

template <class Body, class T>
HWY_INLINE void sweep_plane(const Body& body, const T* in, T* out, const Loop& columns,
                            const Loop& rows, bool stream) {
  // Streaming pays only where one row of a column fills its lines.
  stream = stream && lanes_of<hn::ScalableTag<T>> * Body::vectors * sizeof(T) >= cache_line;
  // Long rows are worth an extra column, which aligns the stores of all the others.
  const bool long_rows = columns.count * std::int64_t{sizeof(T)} >= 32 * cache_line;
  const Interval lines = stream || long_rows ? whole_lines(out, columns, rows) : Interval{};
  // A taller band shares more loads, but walks more streams of memory at once.
  const std::int64_t height = long_rows ? 4 : 8;
  for (std::int64_t y = 0; y < rows.count;) {
    const Loop band{rows.count - y < 2 * height ? rows.count - y : height, rows.in, rows.out};
    const T* from = in + y * rows.in;
    T* to = out + y * rows.out;
    y += band.count;
    if (lines.empty()) {
      sweep_band(body, from, to, columns, band, false);
      continue;
    }
    if (lines.lo > 0) sweep_band(body, from, to, {lines.lo, 1, 1}, band, false);
    sweep_band(body, from + lines.lo, to + lines.lo, {lines.extent(), 1, 1}, band, stream);
    const std::int64_t rest = columns.count - lines.hi;
    if (rest > 0) sweep_band(body, from + lines.hi, to + lines.hi, {rest, 1, 1}, band, false);
  }
}

template <class Body>
HWY_INLINE void sweep_tile(const Body& body, const TileLoops& loops, const Call& call) {
  using T = typename Body::T;
  loops.for_each<T>(2, call, [&](const T* in, T* out) HWY_ATTR {
    sweep_plane(body, in, out, loops.columns(), loops.rows(), call.streaming != 0);
  });
}

}  // namespace mullion::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
