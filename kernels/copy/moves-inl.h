// Ways to write one row of bytes. None reads or writes outside the row.
#if defined(MULLION_COPY_MOVES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef MULLION_COPY_MOVES_INL_H
#undef MULLION_COPY_MOVES_INL_H
#else
#define MULLION_COPY_MOVES_INL_H
#endif

#include <hwy/highway.h>

#include <bit>
#include <cstring>

#include "mullion/core/detail/math.h"
#include "mullion/kernels/copy/nest.h"

HWY_BEFORE_NAMESPACE();
namespace mullion::detail::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

// Copying and filling differ only in where a row's bytes come from.
struct Copier {
  const std::byte* from;

  static Copier of(const Nest& /*nest*/, const std::byte* from) { return {from}; }
  Copier shifted(std::int64_t /*phase*/) const { return *this; }
  void advance(std::int64_t bytes) { from += bytes; }
  void fetch(std::int64_t at) const { prefetch(from, at); }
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
  void fetch(std::int64_t /*at*/) const {}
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
    HWY_UNROLL(4)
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

// A row of more than 64 bytes. The stores between its ends are aligned.
struct LongRow {
  template <class Source>
  static HWY_INLINE void write(std::byte* to, const Source& source, std::int64_t width) {
    move_bytes<64>(to, source, 0);
    std::int64_t at = 1 + bytes_to_boundary(to + 1, 64);
    const Source body = source.shifted(at);
    for (; at + 64 < width; at += 64) move_bytes<64>(to, body, at);
    move_bytes<64>(to, source, width - 64);
  }
};

// Bytes `at` to `end` of a row, if they are at most twice `size`.
template <int size = 32, class Source>
HWY_INLINE void move_few(std::byte* to, const Source& source, std::int64_t at, std::int64_t end) {
  if (end - at >= size) {
    move_bytes<size>(to, source.shifted(at), at);
    move_bytes<size>(to, source.shifted(end - size), end - size);
  } else if constexpr (size > 1) {
    move_few<size / 2>(to, source, at, end);
  }
}

// The cache line that starts `at` bytes into a row.
template <class Source>
HWY_INLINE void stream_line(std::byte* to, const Source& source, std::int64_t at) {
  const hn::CappedTag<std::uint8_t, cache_line> d;
  HWY_UNROLL(4)
  for (int i = 0; i < cache_line; i += hn::MaxLanes(d)) {
    hn::Stream(source.load(d, at + i), d, lanes_at(to + at + i));
  }
}

// Any row. Its whole cache lines are streamed, and only the rest is stored.
struct StreamedRow {
  // Fetches the source that lies `ahead` bytes on, unless that is 0.
  template <class Source>
  static HWY_INLINE void write(std::byte* to, const Source& source, std::int64_t width,
                               std::int64_t ahead = 0) {
    std::int64_t at = HWY_MIN(bytes_to_boundary(to, cache_line), width);
    if (at > 0) move_few(to, source, 0, at);
    const Source body = source.shifted(at);
    for (; at + cache_line <= width; at += cache_line) {
      if (ahead != 0) body.fetch(at + ahead);
      stream_line(to, body, at);
    }
    if (at < width) move_few(to, source, at, width);
  }
};

template <class T>
inline constexpr std::int64_t width_of = sizeof(T);

// Up to 32 bytes, in halves of 16 that are shuffled apart.
template <class T>
using Wide = hn::CappedTag<T, 32 / sizeof(T)>;
inline constexpr int wide_bytes = hn::MaxLanes(Wide<std::uint8_t>());

template <class D>
HWY_INLINE void store_or_stream(hn::Vec<D> v, D d, std::byte* to, bool streaming) {
  auto* lanes = lanes_at<hn::TFromD<D>>(to);
  streaming ? hn::Stream(v, d, lanes) : hn::StoreU(v, d, lanes);
}

// Loads each half from its own place. A vector of one half ignores `high`.
template <class D>
HWY_INLINE auto load_halves(D d, const std::byte* low, const std::byte* high) {
  using T = hn::TFromD<D>;
  const hn::Full128<T> half;
  if constexpr (hn::MaxLanes(D()) * sizeof(T) == 16) {
    return hn::LoadU(half, lanes_at<T>(low));
  } else {
    return hn::Combine(d, hn::LoadU(half, lanes_at<T>(high)), hn::LoadU(half, lanes_at<T>(low)));
  }
}

template <class D>
HWY_INLINE void store_halves(hn::Vec<D> v, D d, std::byte* low, std::byte* high) {
  using T = hn::TFromD<D>;
  const hn::Full128<T> half;
  if constexpr (hn::MaxLanes(D()) * sizeof(T) == 16) {
    hn::StoreU(v, d, lanes_at<T>(low));
  } else {
    hn::StoreU(hn::LowerHalf(half, v), half, lanes_at<T>(low));
    hn::StoreU(hn::UpperHalf(half, v), half, lanes_at<T>(high));
  }
}

}  // namespace mullion::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
