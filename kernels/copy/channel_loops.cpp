// The patch loops for two to seven channels, whose pixels touch.
#include <algorithm>
#include <array>
#include <bit>

#include "mullion/kernels/copy/transpose.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "mullion/kernels/copy/channel_loops.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "mullion/kernels/copy/moves-inl.h"

HWY_BEFORE_NAMESPACE();
namespace mullion::detail::HWY_NAMESPACE {
namespace {

// Splitting reads pixels and writes planes, and joining does the opposite.
enum class Way : std::uint8_t { split, join };

// Calls `body(to, from)` for each plane, with the planes' lines and the start of the pixels.
template <int channels, Way way, class Body>
HWY_INLINE void for_each_plane(const Patch& patch, const Body& body) {
  const Nest::Loop planes = patch.planes;
  std::byte* to[channels];
  const std::byte* from[channels];
  HWY_UNROLL(8)
  for (int c = 0; c < channels; ++c) {
    to[c] = patch.to[way == Way::split ? c : 0];
    from[c] = patch.from[way == Way::split ? 0 : c];
  }
  for (std::int64_t left = planes.count;;) {
    body(to, from);
    if (--left == 0) return;
    HWY_UNROLL(8)
    for (int c = 0; c < channels; ++c) to[c] += planes.to, from[c] += planes.from;
  }
}

// In three blocks of 16 bytes, each place holds one channel's byte in exactly one of them. So two
// blends and a shuffle collect a channel, where Highway takes three shuffles and two ors.
template <int width>
[[maybe_unused]] alignas(16) constexpr auto three_channel_tables = [] {
  // For each channel: where its bytes are, and which of those the second and third blocks hold.
  std::array<std::array<std::array<std::uint8_t, 16>, 3>, 3> tables{};
  for (int packed = 0; packed < 48; ++packed) {
    const int element = packed / width;
    auto& table = tables[element % 3];
    table[0][element / 3 * width + packed % width] = packed % 16;
    if (packed >= 16) table[packed / 16][packed % 16] = 0xff;
  }
  return tables;
}();

template <class D, class V>
HWY_INLINE void load_three_channels(D d, const hn::TFromD<D>* pixels, V (&channels)[3]) {
  if constexpr (HWY_ARCH_X86 && wide_bytes == 32) {
    const Wide<std::uint8_t> bytes;
    const auto* from = reinterpret_cast<const std::byte*>(pixels);
    const auto first = load_halves(bytes, from, from + 48);
    const auto second = load_halves(bytes, from + 16, from + 64);
    const auto third = load_halves(bytes, from + 32, from + 80);
    HWY_UNROLL(3)
    for (int c = 0; c < 3; ++c) {
      const auto table = [&](int k) HWY_ATTR {
        return hn::LoadDup128(bytes, three_channel_tables<sizeof(*pixels)>[c][k].data());
      };
      const auto two = hn::IfThenElse(hn::MaskFromVec(table(1)), second, first);
      const auto all = hn::IfThenElse(hn::MaskFromVec(table(2)), third, two);
      channels[c] = hn::BitCast(d, hn::TableLookupBytes(all, table(0)));
    }
  } else {
    hn::LoadInterleaved3(d, pixels, channels[0], channels[1], channels[2]);
  }
}

// Writes a cache line's worth of each channel. Highway has loads and stores for up to four.
template <class T, int channels>
HWY_INLINE void split_line(std::byte* const* to, const std::byte* from, std::int64_t at,
                           bool streaming) {
  const Wide<T> d;
  constexpr int parts = cache_line / wide_bytes;
  hn::Vec<Wide<T>> v[parts][channels];
  HWY_UNROLL(4)
  for (int p = 0; p < parts; ++p) {
    const T* pixels = lanes_at<T>(from + (at + p * wide_bytes) * channels);
    if constexpr (channels == 2) hn::LoadInterleaved2(d, pixels, v[p][0], v[p][1]);
    if constexpr (channels == 3) load_three_channels(d, pixels, v[p]);
    if constexpr (channels == 4)
      hn::LoadInterleaved4(d, pixels, v[p][0], v[p][1], v[p][2], v[p][3]);
  }
  HWY_UNROLL(16)
  for (int k = 0; k < channels * parts; ++k) {
    store_or_stream(v[k % parts][k / parts], d, to[k / parts] + at + k % parts * wide_bytes,
                    streaming);
  }
}

template <class T, int channels>
void split_channels(const Patch& patch) {
  const std::int64_t last = patch.rows * width_of<T> - cache_line;
  const bool in_step = patch.in_step;
  // Short lines start too often for the processor to see where they go.
  const std::int64_t ahead = last < 1024 ? 1024 : 0;
  for_each_plane<channels, Way::split>(
      patch, [&](std::byte* const* to, const std::byte* const* from) HWY_ATTR {
        const std::int64_t head = bytes_to_boundary(to[0], cache_line);
        const bool whole = head == 0 && last % cache_line == 0;
        std::int64_t at = 0;
        if (in_step && head % width_of<T> == 0 && (whole || last >= 1024)) {
          if (head > 0) split_line<T, channels>(to, from[0], 0, false);
          for (at = head; at <= last; at += cache_line)
            split_line<T, channels>(to, from[0], at, true);
        }
        for (; at < last + cache_line; at += cache_line) {
          HWY_UNROLL(4)
          for (int c = 0; c < channels; ++c)
            if (ahead != 0) prefetch(to[c], at + ahead);
          split_line<T, channels>(to, from[0], HWY_MIN(at, last), false);
        }
      });
}

template <class T, int channels>
void join_channels(const Patch& patch) {
  const std::int64_t last = patch.columns * width_of<T> - wide_bytes;
  for_each_plane<channels, Way::join>(
      patch, [&](std::byte* const* to, const std::byte* const* from) HWY_ATTR {
        const Wide<T> d;
        for (std::int64_t next = 0; next < last + wide_bytes; next += wide_bytes) {
          const std::int64_t at = HWY_MIN(next, last);
          hn::Vec<Wide<T>> v[channels];
          HWY_UNROLL(4)
          for (int c = 0; c < channels; ++c) v[c] = hn::LoadU(d, lanes_at<T>(from[c] + at));
          T* pixels = lanes_at<T>(to[0] + at * channels);
          if constexpr (channels == 2) hn::StoreInterleaved2(v[0], v[1], d, pixels);
          if constexpr (channels == 3) hn::StoreInterleaved3(v[0], v[1], v[2], d, pixels);
          if constexpr (channels == 4) hn::StoreInterleaved4(v[0], v[1], v[2], v[3], d, pixels);
        }
      });
}

// For each vector written and each one read, the shuffle that picks what the one has of the other.
template <int width, int channels, Way way>
alignas(16) constexpr auto channel_shuffles = [] {
  std::array<std::uint8_t, channels * channels * 16> shuffles{};
  shuffles.fill(0x80);
  for (int packed = 0; packed < channels * 16; ++packed) {
    const int element = packed / width;
    const int planar = element % channels * 16 + element / channels * width + packed % width;
    const int to = way == Way::split ? planar : packed;
    const int from = way == Way::split ? packed : planar;
    shuffles[(to / 16 * channels + from / 16) * 16 + to % 16] = from % 16;
  }
  return shuffles;
}();

// Moves a vector's worth of each channel.
template <int channels, Way way>
HWY_INLINE void shuffle_vectors(std::byte* const* to, const std::byte* const* from, std::int64_t at,
                                const std::uint8_t* shuffles) {
  const Wide<std::uint8_t> d;
  const std::int64_t low = at * channels;
  const std::int64_t high = low + std::int64_t{wide_bytes - 16} * channels;
  hn::Vec<decltype(d)> v[channels];
  HWY_UNROLL(8)
  for (std::int64_t c = 0; c < channels; ++c) {
    v[c] = way == Way::split ? load_halves(d, from[0] + low + c * 16, from[0] + high + c * 16)
                             : hn::LoadU(d, lanes_at(from[c] + at));
  }
  HWY_UNROLL(8)
  for (std::int64_t c = 0; c < channels; ++c) {
    auto picked = hn::Zero(d);
    HWY_UNROLL(8)
    for (int k = 0; k < channels; ++k) {
      const auto shuffle = hn::LoadDup128(d, shuffles + (c * channels + k) * 16);
      picked = hn::Or(picked, hn::TableLookupBytesOr0(v[k], shuffle));
    }
    way == Way::split ? hn::StoreU(picked, d, lanes_at(to[c] + at))
                      : store_halves(picked, d, to[0] + low + c * 16, to[0] + high + c * 16);
  }
}

template <int channels, Way way>
void shuffle_channels(const Patch& patch) {
  const std::uint8_t* tables[] = {
      channel_shuffles<1, channels, way>.data(), channel_shuffles<2, channels, way>.data(),
      channel_shuffles<4, channels, way>.data(), channel_shuffles<8, channels, way>.data()};
  const std::uint8_t* shuffles = tables[std::countr_zero(static_cast<std::uint64_t>(patch.width))];
  const std::int64_t last =
      (way == Way::split ? patch.rows : patch.columns) * patch.width - wide_bytes;
  for_each_plane<channels, way>(
      patch, [&](std::byte* const* to, const std::byte* const* from) HWY_ATTR {
        for (std::int64_t next = 0; next < last + wide_bytes; next += wide_bytes) {
          shuffle_vectors<channels, way>(to, from, HWY_MIN(next, last), shuffles);
        }
      });
}

template <class T>
PatchLoop channel_loop_for(std::int64_t channels, bool splits) {
  static constexpr PatchLoop splitters[] = {split_channels<T, 2>,
                                            split_channels<T, 3>,
                                            split_channels<T, 4>,
                                            shuffle_channels<5, Way::split>,
                                            shuffle_channels<6, Way::split>,
                                            shuffle_channels<7, Way::split>};
  static constexpr PatchLoop joiners[] = {join_channels<T, 2>,
                                          join_channels<T, 3>,
                                          join_channels<T, 4>,
                                          shuffle_channels<5, Way::join>,
                                          shuffle_channels<6, Way::join>,
                                          shuffle_channels<7, Way::join>};
  return (splits ? splitters : joiners)[channels - 2];
}

}  // namespace

PatchLoop pick_channel_loop(std::int64_t width, std::int64_t channels, bool splits) {
  if (width == 1) return channel_loop_for<std::uint8_t>(channels, splits);
  if (width == 2) return channel_loop_for<std::uint16_t>(channels, splits);
  if (width == 4) return channel_loop_for<std::uint32_t>(channels, splits);
  return channel_loop_for<std::uint64_t>(channels, splits);
}

}  // namespace mullion::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace mullion::detail {

HWY_EXPORT(pick_channel_loop);

PatchLoop channel_loop(std::int64_t width, const Nest::Loop& rows, const Nest::Loop& columns) {
  if (width > 8 || (width & (width - 1)) != 0) return nullptr;
  const bool splits = columns.count < 8 && packs_source(width, rows, columns);
  const bool joins = rows.count < 8 && packs_target(width, rows, columns);
  if (!splits && !joins) return nullptr;
  return HWY_DYNAMIC_DISPATCH(pick_channel_loop)(width, splits ? columns.count : rows.count,
                                                 splits);
}

}  // namespace mullion::detail
#endif
