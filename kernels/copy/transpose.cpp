#include "mullion/kernels/copy/transpose.h"

#include <algorithm>
#include <cstring>

#include "mullion/core/detail/math.h"
#include "mullion/kernels/copy/nest.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "mullion/kernels/copy/transpose.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace mullion::detail::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

template <class Byte>
struct Lines {
  Byte* base;
  std::int64_t stride;
  const std::int64_t* offsets;

  Byte* operator[](std::int64_t i) const {
    return base + (offsets != nullptr ? offsets[i] : i * stride);
  }
};

struct Plane {
  Plane(const Nest& nest, std::byte* to, const std::byte* from)
      : to{to, nest.loops[1].to, nest.to_lines},
        from{from, nest.loops[0].from, nest.from_lines},
        rows(nest.loops[0].count),
        columns(nest.loops[1].count) {}

  Lines<std::byte> to;
  Lines<const std::byte> from;
  std::int64_t rows;
  std::int64_t columns;
};

template <class T>
constexpr std::int64_t width_of = sizeof(T);
// The side of the square that 128-bit vectors transpose.
template <class T>
constexpr int side_of = 16 / sizeof(T);
template <class T>
using Wide = hn::CappedTag<T, 32 / sizeof(T)>;
template <class T>
constexpr int wide_lanes = hn::MaxLanes(Wide<T>());

template <class T>
HWY_NOINLINE void move_elements(const Plane plane, Interval rows, Interval columns) {
  for (std::int64_t j = columns.lo; j < columns.hi; ++j) {
    std::byte* line = plane.to[j];
    for (std::int64_t i = rows.lo; i < rows.hi; ++i) {
      std::memcpy(line + i * width_of<T>, plane.from[i] + j * width_of<T>, sizeof(T));
    }
  }
}

// ---- Two to four channels ----

template <int channels, class D, class V>
HWY_INLINE void load_channels(D d, const std::byte* from, V* v) {
  const auto* lanes = lanes_at<hn::TFromD<D>>(from);
  if constexpr (channels == 2) hn::LoadInterleaved2(d, lanes, v[0], v[1]);
  if constexpr (channels == 3) hn::LoadInterleaved3(d, lanes, v[0], v[1], v[2]);
  if constexpr (channels == 4) hn::LoadInterleaved4(d, lanes, v[0], v[1], v[2], v[3]);
}

// Writes a cache line's worth of each channel.
template <class T, int channels, bool stream>
HWY_INLINE void deinterleave_line(std::byte* const* to, const std::byte* from, std::int64_t at) {
  const Wide<T> d;
  constexpr int vector_bytes = wide_lanes<T> * sizeof(T);
  constexpr int parts = cache_line / vector_bytes;
  hn::Vec<Wide<T>> v[parts][channels];
  HWY_UNROLL(4)
  for (int p = 0; p < parts; ++p) {
    load_channels<channels>(d, from + (at + p * vector_bytes) * channels, v[p]);
  }
  HWY_UNROLL(4)
  for (int c = 0; c < channels; ++c) {
    HWY_UNROLL(4)
    for (int p = 0; p < parts; ++p) {
      T* lanes = lanes_at<T>(to[c] + at + p * vector_bytes);
      stream ? hn::Stream(v[p][c], d, lanes) : hn::StoreU(v[p][c], d, lanes);
    }
  }
}

template <class T, int channels>
void deinterleave(const Nest& nest, std::byte* to, const std::byte* from) {
  const Plane plane(nest, to, from);
  const std::int64_t bytes = plane.rows * width_of<T>;
  const std::int64_t head = bytes_to_boundary(plane.to[0], cache_line);
  bool stream = nest.streaming && head % width_of<T> == 0 && bytes >= 8 * cache_line;
  std::byte* lines[channels];
  for (int c = 0; c < channels; ++c) {
    lines[c] = plane.to[c];
    stream = stream && bytes_to_boundary(lines[c], cache_line) == head;
  }
  if (!stream) {
    for (std::int64_t at = 0; at < bytes; at += cache_line) {
      deinterleave_line<T, channels, false>(lines, from, std::min(at, bytes - cache_line));
    }
    return;
  }
  std::int64_t at = head;
  if (at > 0) move_elements<T>(plane, {0, at / width_of<T>}, {0, channels});
  for (; at + cache_line <= bytes; at += cache_line) {
    deinterleave_line<T, channels, true>(lines, from, at);
  }
  if (at < bytes) move_elements<T>(plane, {at / width_of<T>, plane.rows}, {0, channels});
}

template <class T, int channels>
void interleave(const Nest& nest, std::byte* to, const std::byte* from) {
  const Plane plane(nest, to, from);
  const Wide<T> d;
  const std::byte* lines[channels];
  for (int c = 0; c < channels; ++c) lines[c] = plane.from[c];
  for (std::int64_t j = 0; j < plane.columns; j += wide_lanes<T>) {
    const std::int64_t at = std::min(j, plane.columns - wide_lanes<T>) * width_of<T>;
    hn::Vec<Wide<T>> v[channels];
    HWY_UNROLL(4)
    for (int c = 0; c < channels; ++c) v[c] = hn::LoadU(d, lanes_at<T>(lines[c] + at));
    T* lanes = lanes_at<T>(to + at * channels);
    if constexpr (channels == 2) hn::StoreInterleaved2(v[0], v[1], d, lanes);
    if constexpr (channels == 3) hn::StoreInterleaved3(v[0], v[1], v[2], d, lanes);
    if constexpr (channels == 4) hn::StoreInterleaved4(v[0], v[1], v[2], v[3], d, lanes);
  }
}

// ---- Blocks ----

// Transposes the square in each 128-bit half of `side` vectors, by rounds of perfect shuffles.
template <class D, class V>
HWY_INLINE void transpose_squares(D d, V* v) {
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

// Loads 16 bytes from each of a vector's worth of lines, as `side` vectors for the target.
template <class D, class V>
HWY_INLINE void load_transposed(D d, const std::byte* const* lines, std::int64_t at, V* v) {
  using T = hn::TFromD<D>;
  constexpr int side = side_of<T>;
  const hn::Full128<T> half;
  HWY_UNROLL(16)
  for (int i = 0; i < side; ++i) {
    const auto low = hn::LoadU(half, lanes_at<T>(lines[i] + at));
    if constexpr (hn::MaxLanes(D()) == side) {
      v[i] = low;
    } else {
      v[i] = hn::Combine(d, hn::LoadU(half, lanes_at<T>(lines[side + i] + at)), low);
    }
  }
  transpose_squares(d, v);
}

// Transposes `parts` vectors' worth of rows from `row` on. If the source lines are shorter than
// 16 bytes, it loads past their ends.
template <class D, int parts, bool stream>
HWY_NOINLINE void transpose_strip(const Plane plane, std::int64_t row) {
  using T = hn::TFromD<D>;
  constexpr int side = side_of<T>;
  constexpr int lanes = hn::MaxLanes(D());
  const D d;
  const std::byte* lines[parts * lanes];
  for (int i = 0; i < parts * lanes; ++i) lines[i] = plane.from[std::min(row + i, plane.rows - 1)];
  const std::int64_t kept = std::min<std::int64_t>(side, plane.columns);
  for (std::int64_t next = 0; next < plane.columns; next += side) {
    const std::int64_t column = std::min(next, plane.columns - kept);
    hn::Vec<D> v[parts][side];
    HWY_UNROLL(4)
    for (int p = 0; p < parts; ++p)
      load_transposed(d, lines + p * lanes, column * width_of<T>, v[p]);
    HWY_UNROLL(16)
    for (int j = 0; j < side; ++j) {
      if (j >= kept) break;
      T* to = lanes_at<T>(plane.to[column + j] + row * width_of<T>);
      HWY_UNROLL(4)
      for (int p = 0; p < parts; ++p) {
        stream ? hn::Stream(v[p][j], d, to + p * lanes) : hn::StoreU(v[p][j], d, to + p * lanes);
      }
    }
  }
}

// Covers `rows` with strips, the last of which overlaps the one before it.
template <class D, int parts, bool stream = false>
void transpose_strips(const Plane& plane, std::int64_t rows) {
  constexpr std::int64_t height = parts * hn::MaxLanes(D());
  for (std::int64_t row = 0; row < rows; row += height) {
    transpose_strip<D, parts, stream>(plane, std::min(row, rows - height));
  }
}

// At least a square each way.
template <class T>
void transpose_blocks(const Nest& nest, std::byte* to, const std::byte* from) {
  constexpr int parts = cache_line / sizeof(T) / wide_lanes<T>;
  const Plane plane(nest, to, from);
  const std::int64_t bytes = plane.rows * width_of<T>;
  if (bytes < cache_line) return transpose_strips<hn::Full128<T>, 1>(plane, plane.rows);
  transpose_strips<Wide<T>, parts>(plane, plane.rows);
}

// Source lines that touch, and are shorter than a square. The last must not be loaded past.
template <class T>
void transpose_short_sources(const Nest& nest, std::byte* to, const std::byte* from) {
  const Plane plane(nest, to, from);
  const std::int64_t rows = plane.rows - side_of<T> / plane.columns;
  transpose_strips<Wide<T>, 1>(plane, rows);
  move_elements<T>(plane, {rows, plane.rows}, {0, plane.columns});
}

// Target lines that touch, and are shorter than a square. Each store spills into the next line,
// which is written after it. The last must not be stored past.
template <class T>
void transpose_short_targets(const Nest& nest, std::byte* to, const std::byte* from) {
  const Plane plane(nest, to, from);
  Plane most = plane;
  most.columns -= side_of<T> / plane.rows;
  transpose_strip<hn::Full128<T>, 1, false>(most, 0);
  move_elements<T>(plane, {0, plane.rows}, {most.columns, plane.columns});
}

template <class T>
Nest::Function function_for(const Nest::Loop& rows, const Nest::Loop& columns) {
  static constexpr Nest::Function deinterleavers[] = {deinterleave<T, 2>, deinterleave<T, 3>,
                                                      deinterleave<T, 4>};
  static constexpr Nest::Function interleavers[] = {interleave<T, 2>, interleave<T, 3>,
                                                    interleave<T, 4>};
  constexpr std::int64_t width = sizeof(T);
  const bool packed_source = rows.from == columns.count * width && rows.count * width >= cache_line;
  const bool packed_target =
      columns.to == rows.count * width && columns.count * width >= cache_line;
  if (packed_source && columns.count <= 4) return deinterleavers[columns.count - 2];
  if (packed_target && rows.count <= 4) return interleavers[rows.count - 2];
  if (rows.count >= side_of<T> && columns.count >= side_of<T>) return transpose_blocks<T>;
  if constexpr (side_of < T >> 4) {
    if (packed_source && columns.count < side_of<T>) return transpose_short_sources<T>;
    if (packed_target && rows.count < side_of<T>) return transpose_short_targets<T>;
  }
  return nullptr;
}

}  // namespace

Nest::Function pick_transpose_function(std::int64_t width, const Nest::Loop& rows,
                                       const Nest::Loop& columns) {
  if (width == 1) return function_for<std::uint8_t>(rows, columns);
  if (width == 2) return function_for<std::uint16_t>(rows, columns);
  if (width == 4) return function_for<std::uint32_t>(rows, columns);
  if (width == 8) return function_for<std::uint64_t>(rows, columns);
  return nullptr;
}

}  // namespace mullion::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace mullion::detail {

HWY_EXPORT(pick_transpose_function);

Nest::Function transpose_function(std::int64_t width, const Nest::Loop& rows,
                                  const Nest::Loop& columns) {
  return HWY_DYNAMIC_DISPATCH(pick_transpose_function)(width, rows, columns);
}

}  // namespace mullion::detail
#endif
