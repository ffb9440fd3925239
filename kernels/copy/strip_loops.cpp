// The patch loops for planes that are neither a few channels nor moved in panels. They transpose
// straight from the source to the target.
//
// They go down a patch in *strips* of rows, each of which gives every target line about a cache
// line, and along a strip in *steps* of a few columns. strips-inl.h has that walk, with its
// fetching and streaming. This file has a step for each kind of element, and the loops for the
// edges that whole strips and steps leave:
//
//   1, 2, 4 or 8 bytes    SquareStep shuffles squares whose side is 16 bytes.
//   3, 5, 6 or 7 bytes    LooseStep widens the elements to 4 or 8 bytes, and does the same.
//   9 to 127 bytes        ElementStep moves them one by one.
//
// For example, 100 rows of 50 bytes have one strip of 64 rows. It takes three steps, each of which
// loads 16 bytes of 64 source lines and stores 64 bytes of 16 target lines. Of the other 36 rows,
// 32 go as small squares. The last 4 rows and 2 columns are slivers, which move byte by byte.
#include <algorithm>
#include <array>
#include <cstring>

#include "mullion/kernels/copy/transpose.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "mullion/kernels/copy/strip_loops.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "mullion/kernels/copy/squares-inl.h"
#include "mullion/kernels/copy/strips-inl.h"

HWY_BEFORE_NAMESPACE();
namespace mullion::detail::HWY_NAMESPACE {
namespace {

Patch cropped(const Patch& patch, Interval rows, Interval columns) {
  return {patch.to.moved(columns.lo, rows.lo * patch.width),
          patch.from.moved(rows.lo, columns.lo * patch.width),
          rows.extent(),
          columns.extent(),
          patch.width,
          patch.streaming,
          patch.in_step,
          patch.next_from};
}

// ---- Element by element ----

// Up to 8 bytes.
struct AnyShortRow {
  static HWY_INLINE void write(std::byte* to, const Copier& source, std::int64_t width) {
    move_few<4>(to, source, 0, width);
  }
};

// For the few rows or columns that are left over.
template <class Row>
void move_each(const Patch& patch) {
  const std::int64_t width = patch.width;
  const bool down = patch.rows > patch.columns;
  for (std::int64_t k = 0; k < (down ? patch.columns : patch.rows); ++k) {
    const ByteLines<std::byte> to =
        down ? ByteLines<std::byte>{patch.to[k], width} : patch.to.moved(0, k * width);
    const ByteLines<const std::byte> from =
        down ? patch.from.moved(0, k * width) : ByteLines<const std::byte>{patch.from[k], width};
    const std::int64_t count = down ? patch.rows : patch.columns;
    if (to.offsets == nullptr && from.offsets == nullptr) {
      HWY_UNROLL(4)
      for (std::int64_t i = 0; i < count; ++i)
        Row::write(to.base + i * to.stride, Copier{from.base + i * from.stride}, width);
    } else {
      for (std::int64_t i = 0; i < count; ++i) Row::write(to[i], Copier{from[i]}, width);
    }
  }
}

// For elements of at most `size` bytes, and more than half as many. Most move as `size` bytes, and
// spill into the element that is written next.
template <int size>
struct ElementStep {
  static constexpr int height = strip_height(size);
  static constexpr int columns = 8;
  static constexpr bool writes_cache_lines = false;
  std::int64_t width;
  std::int64_t last_column;

  HWY_INLINE void run(TargetLines to, SourceLines strip, std::int64_t column,
                      bool /*streaming*/) const {
    const int spilling = size > 32 ? 0 : columns - (column + columns > last_column);
    const std::byte* from[height];
    HWY_UNROLL(8)
    for (int i = 0; i < height; ++i) from[i] = strip[i];
    std::int64_t j = 0;
    for (; j < spilling; ++j) move<ExactRow<size>>(to[j], from, column + j);
    for (; j < columns; ++j) move<ShortRow<size / 2>>(to[j], from, column + j);
  }

  template <class Row>
  HWY_INLINE void move(std::byte* line, const std::byte* const* from, std::int64_t column) const {
    const std::int64_t at = column * width;
    HWY_UNROLL(7)
    for (int i = 0; i < height - 1; ++i, line += width)
      Row::write(line, Copier{from[i] + at}, width);
    ShortRow<size / 2>::write(line, Copier{from[height - 1] + at}, width);
  }
};

template <int size>
void move_elements(const Patch& patch) {
  const std::int64_t done =
      run_whole_strips(patch, ElementStep<size>{patch.width, patch.columns - 1});
  if (done == patch.rows) return;
  move_each<ShortRow<size / 2>>(cropped(patch, {done, patch.rows}, {0, patch.columns}));
}

// ---- Squares ----

// For patches that are too small for strips, or what strips leave. The last square each way
// overlaps the one before it. With fewer columns than a square, it loads past the lines' ends.
template <class D>
void small_squares(const Patch& patch) {
  using T = hn::TFromD<D>;
  constexpr int side = side_of<T>;
  constexpr int lanes = hn::MaxLanes(D());
  const D d;
  const std::int64_t rows = patch.rows;
  const std::int64_t columns = patch.columns;
  const std::int64_t kept = side > 8 ? std::min<std::int64_t>(side, columns) : side;
  const LineTable<lanes, const std::byte> sources(patch.from);
  const LineTable<side, std::byte> targets(patch.to);
  for (std::int64_t next_row = 0; next_row < rows; next_row += lanes) {
    const std::int64_t row = HWY_MIN(next_row, rows - lanes);
    for (std::int64_t next = 0; next < columns; next += side) {
      const std::int64_t column = HWY_MIN(next, columns - kept);
      const SourceLines from = sources.from(row).moved(column * width_of<T>);
      const TargetLines to = targets.from(column).moved(row * width_of<T>);
      hn::Vec<D> v[side];
      load_squares(
          d, [&](int i) { return from[i]; }, v);
      HWY_UNROLL(16)
      for (int j = 0; j < side; ++j) {
        if (j < 8 || j < kept) hn::StoreU(v[j], d, lanes_at<T>(to[j]));
      }
    }
  }
}

// Source lines that are a large power of two apart push each other out of the cache before four
// steps have read them. With `buffered`, each cache line is read once, into a buffer.
template <class T, bool buffered>
struct SquareStep {
  static constexpr std::int64_t width = sizeof(T);
  static constexpr int height = strip_height(width);
  static constexpr int columns = side_of<T>;
  static constexpr bool writes_cache_lines = true;
  std::byte* buffer;  // With a cache line for each row.
  std::int64_t line_bytes;

  HWY_INLINE void run(TargetLines to, SourceLines strip, std::int64_t column,
                      bool streaming) const {
    using D = hn::CappedTag<T, height>;
    const D d;
    constexpr int parts = height / hn::MaxLanes(D());
    std::int64_t at = column * width;
    if constexpr (buffered) {
      // The last step may be the only one to reach into the line's last, short stretch.
      const std::int64_t stretch = (at + 15) & -cache_line;
      const std::int64_t start = HWY_MIN(stretch, line_bytes - cache_line);
      if (at <= stretch) fill(strip, start);
      at -= start;
    }
    hn::Vec<D> v[parts][columns];
    HWY_UNROLL(4)
    for (int p = 0; p < parts; ++p) {
      const int first = p * height / parts;
      load_squares(
          d,
          [&](int i) {
            return buffered ? buffer + (first + i) * cache_line + at : strip.moved(at)[first + i];
          },
          v[p]);
    }
    HWY_UNROLL(16)
    for (int j = 0; j < columns; ++j) {
      std::byte* line = to[j];
      HWY_UNROLL(4)
      for (int p = 0; p < parts; ++p)
        store_or_stream(v[p][j], d, line + p * cache_line / parts, streaming);
    }
  }

  HWY_INLINE void fill(SourceLines strip, std::int64_t at) const {
    HWY_UNROLL(8)
    for (int i = 0; i < height; ++i)
      move_bytes<cache_line>(buffer + i * cache_line, Copier{strip[i] + at}, 0);
  }
};

template <class T>
std::int64_t square_strips(const Patch& patch) {
  constexpr int height = SquareStep<T, true>::height;
  const std::int64_t line_bytes = patch.columns * width_of<T>;
  // At such strides, this strip and the next put 8 lines or more into one set of a usual cache.
  const bool collide = patch.from.offsets == nullptr && patch.from.stride % (16384 / height) == 0;
  if (!collide || line_bytes < cache_line) return run_whole_strips(patch, SquareStep<T, false>{});
  alignas(cache_line) std::byte buffer[height * cache_line];
  return run_whole_strips(patch, SquareStep<T, true>{buffer, line_bytes});
}

// At least a square each way.
template <class T>
void squares(const Patch& patch) {
  constexpr int side = side_of<T>;
  using Element = ExactRow<sizeof(T)>;
  // A square is not worth its while for a few elements.
  const auto sliver = [](std::int64_t extent) { return extent <= (side + 3) / 4 ? extent : 0; };
  const std::int64_t columns = patch.columns - sliver(patch.columns % side);
  const std::int64_t rows = patch.rows - sliver(patch.rows % side);
  const std::int64_t done = rows * width_of<T> < cache_line
                                ? 0
                                : square_strips<T>(cropped(patch, {0, rows}, {0, columns}));
  if ((rows - done) * width_of<T> >= wide_bytes) {
    small_squares<Wide<T>>(cropped(patch, {done, rows}, {0, columns}));
  } else if (done < rows) {
    small_squares<hn::Full128<T>>(
        cropped(patch, {std::min(done, rows - side), rows}, {0, columns}));
  }
  if (rows < patch.rows) move_each<Element>(cropped(patch, {rows, patch.rows}, {0, columns}));
  if (columns < patch.columns)
    move_each<Element>(cropped(patch, {0, patch.rows}, {columns, patch.columns}));
}

// Bytes, in source lines that touch and are shorter than a square.
void short_sources(const Patch& patch) {
  small_squares<Wide<std::uint8_t>>(cropped(patch, {0, patch.rows - 1}, {0, patch.columns}));
  move_each<ExactRow<1>>(cropped(patch, {patch.rows - 1, patch.rows}, {0, patch.columns}));
}

// Bytes, in target lines that touch and are shorter than a square. Each store spills into the next
// line, which is written after it.
void short_targets(const Patch& patch) {
  std::array<std::int64_t, 16> offsets{};
  for (int i = 0; i < patch.rows; ++i) offsets[i] = patch.from[i] - patch.from[0];
  const std::int64_t most = patch.columns - 1;
  small_squares<hn::Full128<std::uint8_t>>(
      {patch.to, {patch.from[0], 0, offsets.data()}, 16, most, 1});
  move_each<ExactRow<1>>(cropped(patch, {0, patch.rows}, {most, patch.columns}));
}

// Elements of 3, 5, 6 or 7 bytes, which are widened to T while they are in vectors. Stores spill
// into the next two rows.
template <class T>
struct LooseStep {
  static constexpr int columns = side_of<T>;
  static constexpr int height = strip_height(sizeof(T) - 1);
  static constexpr bool writes_cache_lines = false;
  std::int64_t width;
  std::int64_t line_bytes;
  alignas(16) std::uint8_t widening[16] = {};
  alignas(16) std::uint8_t narrowing[16] = {};

  explicit LooseStep(const Patch& patch) : width(patch.width), line_bytes(patch.columns * width) {
    for (int k = 0; k < columns * width; ++k) {
      narrowing[k] = k / width * sizeof(T) + k % width;
      widening[narrowing[k]] = k;
    }
  }

  HWY_INLINE void run(TargetLines to, SourceLines strip, std::int64_t column,
                      bool /*streaming*/) const {
    const Wide<T> d;
    const Wide<std::uint8_t> bytes;
    constexpr int lanes = hn::MaxLanes(Wide<T>());
    // The last load ends where the line does.
    const std::int64_t at = HWY_MIN(column * width, line_bytes - 16);
    const auto widen =
        hn::Add(hn::LoadDup128(bytes, widening), hn::Set(bytes, column * width - at));
    const auto narrow = hn::LoadDup128(bytes, narrowing);
    const std::int64_t half = columns * width;
    const SourceLines from = strip.moved(at);
    HWY_UNROLL(4)
    for (std::int64_t first = 0, offset = 0; first < height;
         first += lanes, offset += lanes / columns * half) {
      hn::Vec<Wide<T>> v[columns];
      HWY_UNROLL(4)
      for (int i = 0; i < columns; ++i) {
        const auto loaded = load_halves(bytes, from[first + i], from[first + lanes - columns + i]);
        v[i] = hn::BitCast(d, hn::TableLookupBytes(loaded, widen));
      }
      transpose_blocks(d, v);
      HWY_UNROLL(4)
      for (int j = 0; j < columns; ++j) {
        const auto packed = hn::TableLookupBytes(hn::BitCast(bytes, v[j]), narrow);
        store_halves(packed, bytes, to[j] + offset, to[j] + offset + half);
      }
    }
  }
};

// The last strip goes through a buffer, as it has no rows after it to spill into.
template <class T>
void loose_squares(const Patch& patch) {
  using Step = LooseStep<T>;
  const Step step(patch);
  const std::int64_t last = patch.rows - Step::height;
  const std::int64_t done =
      patch.rows < Step::height + 2
          ? 0
          : run_whole_strips(cropped(patch, {0, patch.rows - 2}, {0, patch.columns}), step);
  if (done < last) move_each<AnyShortRow>(cropped(patch, {done, last}, {0, patch.columns}));
  constexpr std::int64_t pitch = 128;
  std::byte buffer[Step::columns * pitch];
  const LineTable<Step::columns, std::byte> slots({buffer, pitch});
  const LineTable<Step::height, const std::byte> sources(patch.from);
  for (std::int64_t next = 0; next < patch.columns; next += Step::columns) {
    const std::int64_t column = std::min(next, patch.columns - Step::columns);
    step.run(slots.from(0), sources.from(last), column, false);
    for (int j = 0; j < Step::columns; ++j) {
      ShortRow<64>::write(patch.to[column + j] + last * patch.width, Copier{buffer + j * pitch},
                          Step::height * patch.width);
    }
  }
}

template <class T>
PatchLoop squares_for(const Nest::Loop& rows) {
  if (rows.count * width_of<T> == wide_bytes) return small_squares<Wide<T>>;
  return rows.count == side_of<T> ? small_squares<hn::Full128<T>> : squares<T>;
}

}  // namespace

PatchLoop pick_strip_loop(std::int64_t width, const Nest::Loop& rows, const Nest::Loop& columns) {
  if (width <= 8 && (width & (width - 1)) == 0) {
    if (std::min(rows.count, columns.count) * width >= 16) {
      if (width <= 2)
        return width == 1 ? squares_for<std::uint8_t>(rows) : squares_for<std::uint16_t>(rows);
      return width == 4 ? squares_for<std::uint32_t>(rows) : squares_for<std::uint64_t>(rows);
    }
    if (packs_source(width, rows, columns)) return short_sources;
    return packs_target(width, rows, columns) ? short_targets : nullptr;
  }
  if (width >= 128 || rows.count < 8 || rows.count * columns.count * width < 2048) return nullptr;
  if (width < 8) {
    if (columns.count * width < 16 || rows.count < 32) return nullptr;
    return width == 3 ? loose_squares<std::uint32_t> : loose_squares<std::uint64_t>;
  }
  if (columns.count < 8) return nullptr;
  if (width <= 32) return width <= 16 ? move_elements<16> : move_elements<32>;
  return width <= 64 ? move_elements<64> : move_elements<128>;
}

}  // namespace mullion::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace mullion::detail {

HWY_EXPORT(pick_strip_loop);

PatchLoop strip_loop(std::int64_t width, const Nest::Loop& rows, const Nest::Loop& columns) {
  return HWY_DYNAMIC_DISPATCH(pick_strip_loop)(width, rows, columns);
}

}  // namespace mullion::detail
#endif
