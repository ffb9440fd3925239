#include "mullion/kernels/copy/rows.h"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <cstring>

#include "mullion/core/detail/math.h"
#include "mullion/kernels/copy/nest.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "mullion/kernels/copy/rows.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "mullion/kernels/copy/moves-inl.h"

HWY_BEFORE_NAMESPACE();
namespace mullion::detail::HWY_NAMESPACE {
namespace {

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

// For a nest whose rows may spill, and have fewer than `size` bytes but more than half as many.
template <int size>
void spill_rows(const Nest& nest, std::byte* to, const std::byte* from) {
  const std::int64_t width = nest.width;
  const Nest::Loop inner = nest.loops[0];
  const Nest::Loop outer = nest.loops[1];
  for (std::int64_t j = 0; j < outer.count; ++j) {
    std::byte* row = to + j * outer.to;
    Copier source{from + j * outer.from};
    ShortRow<size / 2>::write(row, source, width);
    if (inner.count == 1) continue;  // The last strip of a longer nest.
    HWY_UNROLL(4)
    for (std::int64_t i = inner.count - 2; i > 0; --i) {
      source.advance(inner.from);
      move_bytes<size>(row += width, source, 0);
    }
    source.advance(inner.from);
    ShortRow<size / 2>::write(row + width, source, width);
  }
}

// The processor fetches ahead only along a row, so this fetches the source of a row further on, and
// the lines at that row's ends, which are stored and so must be read first.
template <class Source>
void stream_rows(const Nest& nest, std::byte* to, const std::byte* from) {
  const std::int64_t width = nest.width;
  const Nest::Loop inner = nest.loops[0];
  const Nest::Loop outer = nest.loops[1];
  const std::int64_t lead = std::min(rows_ahead(width), inner.count);
  const bool ragged = !is_lined(nest, to);
  const bool is_short = width <= 4096 && inner.count > 1;
  for (std::int64_t j = 0; j < outer.count; ++j) {
    for (std::int64_t i = 0; i < inner.count; ++i) {
      std::byte* row = to + j * outer.to + i * inner.to;
      const bool wraps = i + lead >= inner.count && outer.count > 1;
      const std::int64_t steps = wraps ? lead - inner.count : lead;
      if (ragged) {
        const std::int64_t ahead = steps * inner.to + (wraps ? outer.to : 0);
        prefetch(row, ahead - 1);
        prefetch(row, ahead + width);
      }
      Source source = Source::of(nest, from);
      source.advance(j * outer.from + i * inner.from);
      StreamedRow::write(row, source, width,
                         is_short ? steps * inner.from + (wraps ? outer.from : 0) : 0);
    }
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
    } else if (width <= 64) {
      ShortRow<32>::write(to + j * outer.to, filler, width);
    } else {
      LongRow::write(to + j * outer.to, filler, width);
    }
  }
}

// Rows of at least 16 bytes that repeat an element of fewer, with 16 bytes of it in each store.
void repeat_rows(const Nest& nest, std::byte* to, const std::byte* from) {
  const hn::Full128<std::uint8_t> d;
  const std::int64_t size = nest.width;
  const std::int64_t last = nest.loops[0].count * size - 16;
  const std::int64_t step = 16 / size * size;
  const Nest::Loop outer = nest.loops[1];
  // An element is loaded as its first and its last 8 bytes, or 4, or 2.
  const int part = size > 8 ? 8 : size > 4 ? 4 : 2;
  std::uint8_t order[32];
  for (int i = 0, at = 0; i < 32; ++i, at = at + 1 == size ? 0 : at + 1) {
    order[i] = at < part ? at : 8 + at - (size - part);
  }
  const auto body = hn::LoadU(d, order);
  const auto tail = hn::LoadU(d, order + last % size);
  const auto load = [&](const std::byte* p) {
    std::uint64_t bits = 0;
    part == 8   ? std::memcpy(&bits, p, 8)
    : part == 4 ? std::memcpy(&bits, p, 4)
                : std::memcpy(&bits, p, 2);
    return bits;
  };
  for (std::int64_t j = 0; j < outer.count; ++j) {
    const hn::Full128<std::uint64_t> words;
    const std::byte* source = from + j * outer.from;
    const auto element =
        hn::BitCast(d, hn::InterleaveLower(words, hn::Set(words, load(source)),
                                           hn::Set(words, load(source + size - part))));
    std::uint8_t* row = lanes_at(to + j * outer.to);
    const auto repeated = hn::TableLookupBytes(element, body);
    for (std::int64_t at = 0; at < last; at += step) hn::StoreU(repeated, d, row + at);
    hn::StoreU(hn::TableLookupBytes(element, tail), d, row + last);
  }
}

// Rows of at least a vector, whose elements of 1, 2, 4 or 8 bytes come in the opposite order.
template <class D>
void reverse_rows(const Nest& nest, std::byte* to, const std::byte* from) {
  const D d;
  constexpr std::int64_t lanes = hn::MaxLanes(D());
  const std::int64_t size = nest.width;
  const std::int64_t last = nest.loops[0].count * size - lanes;
  const Nest::Loop outer = nest.loops[1];
  const std::int64_t ahead =
      (nest.streaming ? rows_ahead(last + lanes) : 1) * outer.from - (last + lanes);
  const auto order = hn::And(hn::Xor(hn::Iota(d, 0), hn::Set(d, 16 - size)), hn::Set(d, 15));
  for (std::int64_t j = 0; j < outer.count; ++j) {
    std::uint8_t* row = lanes_at(to + j * outer.to);
    const std::byte* end = from + j * outer.from + size;
    for (std::int64_t next = 0; next < last + lanes; next += lanes) {
      const std::int64_t at = HWY_MIN(next, last);
      // Going backwards in each row and forwards between them defeats the processor's own guesses.
      prefetch(end, ahead + at);
      const auto halves = load_halves(d, end - at - 16, end - at - lanes);
      hn::StoreU(hn::TableLookupBytes(halves, order), d, row + at);
    }
  }
}

// For rows whose small elements touch in the target, and repeat or run backwards in the source.
Nest::Function element_function(const Nest& nest) {
  const Nest::Loop& inner = nest.loops[0];
  const std::int64_t size = nest.width;
  if (inner.to != size || size >= 16 || inner.count * size < 16) return nullptr;
  if (inner.from == 0) {
    if (size == 1) return splat_rows<1>;
    if (size == 2) return splat_rows<2>;
    if (size == 4) return splat_rows<4>;
    return size == 8 ? splat_rows<8> : repeat_rows;
  }
  if (inner.from != -size || (size & (size - 1)) != 0) return nullptr;
  return inner.count * size < 32 ? reverse_rows<hn::Full128<std::uint8_t>>
                                 : reverse_rows<Wide<std::uint8_t>>;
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
  static constexpr Nest::Function spilling_rows[] = {spill_rows<4>, spill_rows<8>, spill_rows<16>,
                                                     spill_rows<32>};
  if (nest.streaming && (nest.width >= least_streamed_row || is_lined(nest, nest.to)))
    return stream_rows<Source>;
  if (nest.width > 64) return write_rows<LongRow, Source>;
  const auto width = static_cast<unsigned>(nest.width);
  const int log = 31 - std::countl_zero(width);
  if (width == 1U << log) return exact_rows[log];
  return width < 32 && rows_may_spill(nest) ? spilling_rows[log - 1] : short_rows[log - 1];
}

}  // namespace

void copy_buffer(std::byte* to, std::span<const std::byte> buffer, bool streaming,
                 std::span<const std::byte> next) {
  const Copier source{buffer.data()};
  const std::int64_t bytes = std::ssize(buffer);
  std::int64_t at = HWY_MIN(bytes_to_boundary(to, cache_line), bytes);
  if (at > 0) move_few(to, source, 0, at);
  for (std::int64_t fetched = 0; at + cache_line <= bytes;
       at += cache_line, fetched += cache_line) {
    if (fetched < std::ssize(next)) prefetch_far(next.data(), fetched);
    if (streaming) {
      stream_line(to, source, at);
    } else {
      prefetch_far(to, at + bytes);
      move_bytes<cache_line>(to, source, at);
    }
  }
  if (at < bytes) move_few(to, source, at, bytes);
}

Nest::Function pick_row_function(const Nest& nest) {
  if (is_fill(nest)) return function_for<Filler>(nest);
  const Nest::Function special = element_function(nest);
  return special != nullptr ? special : function_for<Copier>(nest);
}

}  // namespace mullion::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace mullion::detail {

HWY_EXPORT(pick_row_function);
HWY_EXPORT(copy_buffer);

void copy_out(std::byte* to, std::span<const std::byte> buffer, bool streaming,
              std::span<const std::byte> next) {
  HWY_DYNAMIC_DISPATCH(copy_buffer)(to, buffer, streaming, next);
}

Nest::Function row_function(const Nest& nest) {
  return HWY_DYNAMIC_DISPATCH(pick_row_function)(nest);
}

}  // namespace mullion::detail
#endif
