#include "mullion/kernels/copy/rows.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "mullion/core/detail/math.h"
#include "mullion/kernels/copy/nest.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "mullion/kernels/copy/rows.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace mullion::detail::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// Copying and filling differ only in where a row's bytes come from.
struct Copier {
  const std::byte* from;

  static Copier of(const Nest& /*nest*/, const std::byte* from) { return {from}; }
  Copier shifted(std::int64_t /*phase*/) const { return *this; }
  void advance(std::int64_t bytes) { from += bytes; }
  const void* address(std::int64_t at) const { return from + at; }
  template <class D>
  HWY_INLINE auto load(D d, std::int64_t at) const {
    return hn::LoadU(d, lanes_at(from + at));
  }
};

struct Filler {
  std::uint64_t bits;

  static Filler of(const Nest& nest, const std::byte* /*from*/) { return {nest.fill}; }
  // For stores that start `phase` bytes into the row, which may be inside an element.
  Filler shifted(std::int64_t phase) const {
    return {std::rotr(bits, static_cast<int>(phase % 8) * 8)};
  }
  void advance(std::int64_t /*bytes*/) {}
  const void* address(std::int64_t /*at*/) const { return &bits; }
  template <class D>
  HWY_INLINE auto load(D d, std::int64_t /*at*/) const {
    return hn::BitCast(d, hn::Set(hn::Repartition<std::uint64_t, D>(), bits));
  }
};

template <int size, class Source>
HWY_INLINE void move_bytes(std::byte* to, const Source& source, std::int64_t at) {
  if constexpr (size < 16) {
    std::memcpy(to + at, source.address(at), size);
  } else {
    const hn::CappedTag<std::uint8_t, size> d;
    for (int i = 0; i < size; i += hn::MaxLanes(d)) {
      hn::StoreU(source.load(d, at + i), d, lanes_at(to + at + i));
    }
  }
}

// A row of exactly `size` bytes.
template <int size>
struct ExactRow {
  template <class Source>
  static HWY_INLINE void write(std::byte* to, const Source& source, std::int64_t /*width*/) {
    move_bytes<size>(to, source, 0);
  }
};

// A row of up to twice `size` bytes, as two moves that overlap.
template <int size>
struct ShortRow {
  template <class Source>
  static HWY_INLINE void write(std::byte* to, const Source& source, std::int64_t width) {
    move_bytes<size>(to, source, 0);
    move_bytes<size>(to, source, width - size);
  }
};

// A row of more than 32 bytes. The stores between its ends are aligned.
struct LongRow {
  template <class Source>
  static HWY_INLINE void write(std::byte* to, const Source& source, std::int64_t width) {
    move_bytes<32>(to, source, 0);
    std::int64_t at = 1 + bytes_to_boundary(to + 1, 32);
    const Source body = source.shifted(at);
    for (; at + 64 < width; at += 64) move_bytes<64>(to, body, at);
    if (at + 32 < width) move_bytes<32>(to, body, at);
    move_bytes<32>(to, source, width - 32);
  }
};

// A row of at least a line. Whole lines are streamed, and only the rest is stored.
struct StreamedRow {
  template <class Source>
  static HWY_INLINE void write(std::byte* to, const Source& source, std::int64_t width) {
    const hn::CappedTag<std::uint8_t, cache_line> d;
    std::int64_t at = bytes_to_boundary(to, cache_line);
    write_part(to, source, 0, at);
    const Source body = source.shifted(at);
    for (; at + cache_line <= width; at += cache_line) {
      for (int i = 0; i < cache_line; i += hn::MaxLanes(d)) {
        hn::Stream(body.load(d, at + i), d, lanes_at(to + at + i));
      }
    }
    write_part(to, source, at, width);
  }

  template <class Source>
  static HWY_INLINE void write_part(std::byte* to, const Source& source, std::int64_t at,
                                    std::int64_t end) {
    if (end - at >= 16) {
      for (; at + 16 < end; at += 16) move_bytes<16>(to, source.shifted(at), at);
      move_bytes<16>(to, source.shifted(end - 16), end - 16);
      return;
    }
    for (; at + 4 <= end; at += 4) move_bytes<4>(to, source.shifted(at), at);
    for (; at < end; ++at) move_bytes<1>(to, source.shifted(at), at);
  }
};

template <class Row, class Source>
void write_rows(const Nest& nest, std::byte* to, const std::byte* from) {
  const std::int64_t width = nest.width;
  const Nest::Loop inner = nest.loops[0];
  const Nest::Loop outer = nest.loops[1];
  Source first = Source::of(nest, from);
  for (std::int64_t j = outer.count;;) {
    std::byte* row = to;
    Source source = first;
    for (std::int64_t i = inner.count;;) {
      Row::write(row, source, width);
      if (--i == 0) break;
      row += inner.to;
      source.advance(inner.from);
    }
    if (--j == 0) break;
    to += outer.to;
    first.advance(outer.from);
  }
}

// Rows of at least 16 bytes, each of which repeats one element of `size` bytes.
template <int size>
void splat_rows(const Nest& nest, std::byte* to, const std::byte* from) {
  const std::int64_t width = nest.loops[0].count * size;
  const Nest::Loop outer = nest.loops[1];
  for (std::int64_t j = 0; j < outer.count; ++j) {
    std::uint64_t element = 0;
    std::memcpy(&element, from + j * outer.from, size);
    const Filler filler{element * repeat_element(1, size)};
    if (width <= 32) {
      ShortRow<16>::write(to + j * outer.to, filler, width);
    } else {
      LongRow::write(to + j * outer.to, filler, width);
    }
  }
}

// Long rows that repeat an element of any width. Each grows by copying its own start.
void double_rows(const Nest& nest, std::byte* to, const std::byte* from) {
  constexpr std::int64_t stays_cached = 4096;
  const std::int64_t width = nest.loops[0].count * nest.width;
  for (std::int64_t j = 0; j < nest.loops[1].count; ++j) {
    std::byte* row = to + j * nest.loops[1].to;
    std::memcpy(row, from + j * nest.loops[1].from, nest.width);
    for (std::int64_t done = nest.width, step = done; done < width; done += step) {
      if (done <= stays_cached) step = done;
      std::memcpy(row + done, row, std::min(step, width - done));
    }
  }
}

Nest::Function repeating_function(const Nest& nest) {
  const Nest::Loop& inner = nest.loops[0];
  if (inner.from != 0 || inner.to != nest.width || inner.count * nest.width < 16) return nullptr;
  if (nest.width == 1) return splat_rows<1>;
  if (nest.width == 2) return splat_rows<2>;
  if (nest.width == 4) return splat_rows<4>;
  if (nest.width == 8) return splat_rows<8>;
  return nest.width < 32 && inner.count >= 64 ? double_rows : nullptr;
}

// A row's partial lines must be read before they are written, which short rows cannot repay.
bool streams_well(const Nest& nest) {
  constexpr std::int64_t long_enough = 1024;
  const std::uintptr_t all =
      reinterpret_cast<std::uintptr_t>(nest.to) | nest.width | nest.loops[0].to | nest.loops[1].to;
  return nest.width >= long_enough || all % cache_line == 0;
}

template <class Source>
Nest::Function function_for(const Nest& nest) {
  static constexpr Nest::Function exact_rows[] = {
      write_rows<ExactRow<1>, Source>,  write_rows<ExactRow<2>, Source>,
      write_rows<ExactRow<4>, Source>,  write_rows<ExactRow<8>, Source>,
      write_rows<ExactRow<16>, Source>, write_rows<ExactRow<32>, Source>,
      write_rows<ExactRow<64>, Source>};
  static constexpr Nest::Function short_rows[] = {
      write_rows<ShortRow<2>, Source>, write_rows<ShortRow<4>, Source>,
      write_rows<ShortRow<8>, Source>, write_rows<ShortRow<16>, Source>,
      write_rows<ShortRow<32>, Source>};
  if (nest.streaming && streams_well(nest)) return write_rows<StreamedRow, Source>;
  if (nest.width > 64) return write_rows<LongRow, Source>;
  const auto width = static_cast<unsigned>(nest.width);
  const int log = 31 - std::countl_zero(width);
  return width == 1U << log ? exact_rows[log] : short_rows[log - 1];
}

}  // namespace

Nest::Function pick_row_function(const Nest& nest) {
  if (is_fill(nest)) return function_for<Filler>(nest);
  const Nest::Function repeating = repeating_function(nest);
  return repeating != nullptr ? repeating : function_for<Copier>(nest);
}

void stream_whole_lines(std::byte* to, const std::byte* from, std::int64_t bytes) {
  StreamedRow::write(to, Copier{from}, bytes);
}

}  // namespace mullion::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace mullion::detail {

HWY_EXPORT(pick_row_function);
HWY_EXPORT(stream_whole_lines);

Nest::Function row_function(const Nest& nest) {
  return HWY_DYNAMIC_DISPATCH(pick_row_function)(nest);
}

void stream_lines(std::byte* to, const std::byte* from, std::int64_t bytes) {
  HWY_DYNAMIC_DISPATCH(stream_whole_lines)(to, from, bytes);
}

}  // namespace mullion::detail
#endif
