// The inner loops of panels. Each kind of element has a *turner*, which transposes a *cell* into
// the buffer: `height` rows of up to `columns` columns. It may write the columns that the cell
// lacks, and half a cache line beyond each. As it goes, it calls `fetch` with how many cache lines
// it moves.
#include <algorithm>
#include <array>

#include "mullion/kernels/copy/panels.h"
#include "mullion/kernels/copy/rows.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "mullion/kernels/copy/panel_loops.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "mullion/kernels/copy/squares-inl.h"

HWY_BEFORE_NAMESPACE();
namespace mullion::detail::HWY_NAMESPACE {
namespace {

struct Cell {
  ByteLines<const std::byte> from;  // From the start of the panel's lines.
  std::int64_t line_bytes;          // Of those lines.
  std::int64_t at;                  // Where the first column is in them.
  std::int64_t columns;
  std::byte* to;
  std::int64_t pitch;
};

// A cache line's worth of each of a cell's rows, one after another, and a spare one to load into.
template <int height>
class CellCopy {
 public:
  explicit HWY_INLINE CellCopy(const Cell& cell) {
    const std::int64_t start = HWY_MIN(cell.at, cell.line_bytes - cache_line);
    first_ = bytes_ + (cell.at - start);
    const std::byte* from = cell.from.base + start;
    if (const std::int64_t* offsets = cell.from.offsets) {
      HWY_UNROLL(8)
      for (int i = 0; i < height; ++i) take(i, from + offsets[i]);
    } else {
      const std::int64_t stride = cell.from.stride;
      HWY_UNROLL(8)
      for (int i = 0; i < height; ++i) take(i, from + i * stride);
    }
    move_bytes<cache_line>(bytes_ + height * cache_line, Filler{0}, 0);
  }

  HWY_INLINE const std::byte* row(std::int64_t i) const { return first_ + i * cache_line; }

 private:
  HWY_INLINE void take(std::int64_t i, const std::byte* from) {
    move_bytes<cache_line>(bytes_ + i * cache_line, Copier{from}, 0);
  }

  alignas(cache_line) std::byte bytes_[(height + 1) * cache_line];
  const std::byte* first_;
};

template <class T>
using LineTag = hn::CappedTag<T, cache_line / sizeof(T)>;

// Elements of 1, 2, 4 or 8 bytes.
template <class T>
struct SquareTurner {
  static constexpr int height = std::max<int>(cache_line / sizeof(T), 16);
  static constexpr std::int64_t width = sizeof(T);
  static constexpr std::int64_t columns = cache_line / sizeof(T);

  explicit HWY_INLINE SquareTurner(std::int64_t /*width*/) {}

  template <class Fetch>
  HWY_INLINE void run(const Cell& cell, const Fetch& fetch) const {
    const LineTag<T> d;
    constexpr int lanes = hn::MaxLanes(LineTag<T>());
    const CellCopy<height> copy(cell);
    for (std::int64_t column = 0; column < cell.columns; column += side_of<T>) {
      if (width == 1 || column == 0) fetch(width == 1 ? 16 : height);
      for (std::int64_t row = 0; row < height; row += lanes) {
        const std::byte* from = copy.row(row) + column * width;
        hn::Vec<LineTag<T>> v[side_of<T>];
        load_squares(
            d, [&](int i) { return from + i * cache_line; }, v);
        std::byte* to = cell.to + column * cell.pitch + row * width;
        HWY_UNROLL(16)
        for (int j = 0; j < side_of<T>; ++j, to += cell.pitch) hn::StoreU(v[j], d, lanes_at<T>(to));
      }
    }
  }
};

// Elements of 3, 5, 6 or 7 bytes, which are widened to T while they are in vectors.
template <class T>
struct LooseTurner {
  static constexpr int height = 32;
  static constexpr int side = side_of<T>;
  std::int64_t width;
  std::int64_t columns;

  // Each 128-bit block narrows its elements to the bytes that they will have in their 32-bit words.
  // Those words then move together. A word that two blocks share is the union of two picks.
  struct Tables {
    std::array<std::uint8_t, cache_line> widening{}, narrowing{};
    std::array<std::int32_t, cache_line / 4> first_pick{}, last_pick{};
  };
  static constexpr Tables tables_for(int width) {
    Tables tables;
    tables.narrowing.fill(0x80);
    const int block_bytes = side * width;
    for (int block = 0; block < cache_line / 16; ++block) {
      for (int k = 0; k < block_bytes; ++k) {
        const int wide = k / width * static_cast<int>(sizeof(T)) + k % width;
        const int packed = block * block_bytes + k;
        const int narrow = block * 16 + block * block_bytes % 4 + k;
        tables.widening[block * 16 + wide] = k;
        tables.narrowing[narrow] = wide;
        if (packed % 4 == 0) tables.first_pick[packed / 4] = narrow / 4;
        tables.last_pick[packed / 4] = narrow / 4;
      }
    }
    return tables;
  }
  const Tables* tables;

  explicit HWY_INLINE LooseTurner(std::int64_t element)
      : width(element), columns(round_down(cache_line / element, side)) {
    static constexpr Tables all[] = {tables_for(side == 4 ? 3 : 5), tables_for(side == 4 ? 3 : 6),
                                     tables_for(side == 4 ? 3 : 7)};
    tables = &all[side == 4 ? 0 : width - 5];
  }

  template <class Fetch>
  HWY_INLINE void run(const Cell& cell, const Fetch& fetch) const {
    const LineTag<T> d;
    const LineTag<std::uint8_t> bytes;
    const LineTag<std::uint32_t> words;
    constexpr int lanes = hn::MaxLanes(LineTag<T>());
    // Where vectors have one block, the words stay as they are.
    const auto pick = [&](const auto& table) HWY_ATTR {
      const hn::RebindToSigned<decltype(words)> numbers;
      const auto last = hn::Set(numbers, hn::MaxLanes(words) - 1);
      return hn::IndicesFromVec(words, hn::And(hn::LoadU(numbers, table.data()), last));
    };
    const auto widen = hn::LoadU(bytes, tables->widening.data());
    const auto narrow = hn::LoadU(bytes, tables->narrowing.data());
    [[maybe_unused]] const auto first_pick = pick(tables->first_pick);
    [[maybe_unused]] const auto last_pick = pick(tables->last_pick);
    const std::int64_t size = width;
    const CellCopy<height> copy(cell);
    fetch(height);
    for (std::int64_t column = 0; column < cell.columns; column += side) {
      HWY_UNROLL(4)
      for (std::int64_t row = 0; row < height; row += lanes) {
        const std::byte* from = copy.row(row) + column * size;
        const auto line = [&](int i) { return from + i * cache_line; };
        hn::Vec<LineTag<T>> v[side];
        HWY_UNROLL(4)
        for (int i = 0; i < side; ++i) {
          const auto loaded = hn::BitCast(bytes, load_blocks(d, line, i));
          v[i] = hn::BitCast(d, hn::TableLookupBytes(loaded, widen));
        }
        transpose_blocks(d, v);
        HWY_UNROLL(4)
        for (int j = 0; j < side; ++j) {
          auto packed =
              hn::BitCast(words, hn::TableLookupBytesOr0(hn::BitCast(bytes, v[j]), narrow));
          if constexpr (lanes > side) {
            const auto firsts = hn::TableLookupLanes(packed, first_pick);
            packed = side == 4 ? firsts : hn::Or(firsts, hn::TableLookupLanes(packed, last_pick));
          }
          std::byte* to = cell.to + (column + j) * cell.pitch + row * size;
          hn::StoreU(hn::BitCast(bytes, packed), bytes, lanes_at(to));
        }
      }
    }
  }
};

// Fetches `bytes` of each of `count` lines, in order, at the pace that it is told.
template <class Byte>
class LineFetcher {
 public:
  HWY_INLINE LineFetcher(const ByteLines<Byte>& lines, std::int64_t count, std::int64_t bytes)
      : lines_(lines), count_(count), bytes_(bytes) {}

  HWY_INLINE void fetch(std::int64_t cache_lines) {
    for (credit_ += cache_lines * cache_line; credit_ > 0 && next_ < count_; credit_ -= bytes_) {
      const std::int64_t start =
          lines_.offsets == nullptr ? next_ * lines_.stride : lines_.offsets[next_];
      ++next_;
      for (std::int64_t at = 0; at < bytes_; at += cache_line)
        prefetch_far(lines_.base, start + at);
      prefetch_far(lines_.base, start + bytes_ - 1);
    }
  }

 private:
  ByteLines<Byte> lines_;
  std::int64_t count_;
  std::int64_t bytes_;
  std::int64_t next_ = 0;
  std::int64_t credit_ = 0;  // In bytes.
};

HWY_NOINLINE void write_lines(const ByteLines<std::byte> to, const std::byte* from,
                              std::int64_t pitch, std::int64_t count, std::int64_t bytes,
                              bool streaming) {
  for (std::int64_t j = 0; j < count; ++j, from += pitch) {
    if (streaming) {
      StreamedRow::write(to[j], Copier{from}, bytes);
    } else if (bytes == cache_line) {
      move_bytes<cache_line>(to[j], Copier{from}, 0);
    } else {
      LongRow::write(to[j], Copier{from}, bytes);
    }
  }
}

// Room for a vector to spill, in an odd number of cache lines so that the lines use all sets.
constexpr std::int64_t buffer_pitch(std::int64_t bytes) {
  return round_up(bytes + cache_line / 2, cache_line) | cache_line;
}

template <class Turner>
void run_panel(const Patch& panel, const Patch& next) {
  constexpr int height = Turner::height;
  const Turner turner(panel.width);
  const std::int64_t width = turner.width;
  const std::int64_t bytes = panel.rows * width;
  const std::int64_t pitch = buffer_pitch(bytes);
  const bool lined =
      panel.in_step && (bytes_to_boundary(panel.to[0], cache_line) | bytes) % cache_line == 0;
  const bool streaming = panel.streaming && (lined || bytes >= least_streamed_row);
  // Bytes need the most: they have the most columns, and take in the longest remainder.
  alignas(cache_line) std::byte buffer[cache_line * buffer_pitch(panel_rows + cache_line)];
  LineFetcher sources(next.from, next.rows, next.columns * width);
  for (std::int64_t column = 0; column < panel.columns; column += turner.columns) {
    const std::int64_t columns = HWY_MIN(turner.columns, panel.columns - column);
    const ByteLines<std::byte> to = panel.to.moved(column, 0);
    LineFetcher targets(to, streaming ? 0 : columns, bytes);
    const auto fetch = [&](std::int64_t cache_lines) HWY_ATTR {
      sources.fetch(cache_lines);
      targets.fetch(cache_lines);
    };
    for (std::int64_t top = 0; top < panel.rows; top += height) {
      const std::int64_t row = HWY_MIN(top, panel.rows - height);
      turner.run({panel.from.moved(row, 0), panel.columns * width, column * width, columns,
                  buffer + row * width, pitch},
                 fetch);
    }
    write_lines(to, buffer, pitch, columns, bytes, streaming);
  }
}

template <class Turner>
PanelLoop loop_of(std::int64_t width) {
  return {run_panel<Turner>, Turner::height, Turner(width).columns};
}

}  // namespace

PanelLoop pick_panel_loop(std::int64_t width) {
  if (width == 1) return loop_of<SquareTurner<std::uint8_t>>(width);
  if (width == 2) return loop_of<SquareTurner<std::uint16_t>>(width);
  if (width == 3) return loop_of<LooseTurner<std::uint32_t>>(width);
  if (width == 4) return loop_of<SquareTurner<std::uint32_t>>(width);
  if (width < 8) return loop_of<LooseTurner<std::uint64_t>>(width);
  return loop_of<SquareTurner<std::uint64_t>>(width);
}

}  // namespace mullion::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace mullion::detail {

HWY_EXPORT(pick_panel_loop);

PanelLoop panel_loop(std::int64_t width) { return HWY_DYNAMIC_DISPATCH(pick_panel_loop)(width); }

}  // namespace mullion::detail
#endif
