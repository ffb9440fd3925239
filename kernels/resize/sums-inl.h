// The arithmetic of resampling: RealSums for floats, and ByteSums for u8 in fixed point. Both offer
// the same steps to the loops in resample.cpp, which explains them:
//
//   along<U>   U vectors of one long pixel, from the same columns of its taps.
//   turn       16 bytes of each line, to vectors that have a lane for each line.
//   across<U>  U elements of one short pixel, from such vectors.
//   turn_back  Such vectors, to 16 bytes of each line.
//
// An element's arithmetic is the same on both ways and in vectors of any length, so tiles do not
// change its bits. Include this after hwy/highway.h: it is compiled once for each instruction set.

#if defined(MULLION_KERNELS_RESIZE_SUMS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef MULLION_KERNELS_RESIZE_SUMS_INL_H
#undef MULLION_KERNELS_RESIZE_SUMS_INL_H
#else
#define MULLION_KERNELS_RESIZE_SUMS_INL_H
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <cstdint>
#include <cstring>

#include "mullion/kernels/resize/blocks-inl.h"
#include "mullion/kernels/resize/resample.h"

HWY_BEFORE_NAMESPACE();
namespace mullion::detail::HWY_NAMESPACE {

// One output's entry in the table.
template <class Weight>
struct OutputTaps {
  OutputTaps(const AxisWeights& table, std::int64_t output)
      : count(table.taps[output].hi - table.taps[output].lo),
        weights(table.of<Weight>(output)),
        low(weights + table.entry_bytes / (2 * sizeof(Weight))) {}

  std::int64_t count;
  const Weight* weights;
  const Weight* low;  // For bytes.
};

template <class Real>
class RealSums {
 public:
  using T = Real;
  using Lane = Real;
  using Taps = OutputTaps<Real>;
  using Turned = hn::ScalableTag<Lane>;
  static constexpr int vectors = 4;  // Side by side in a long pixel.
  static constexpr std::int64_t lines = lanes_of<Turned>;
  static constexpr int block = block_size / sizeof(T);

  // Gaps between pixels are turned too, and take room.
  static bool can_turn(std::int64_t pixel, std::int64_t pitch) { return pitch <= 2 * pixel; }

  RealSums(std::int64_t /*pixel*/, std::int64_t pitch) : pitch_(pitch) {}

  // How far one `turn` gets in the lines, and how many vectors it makes.
  std::int64_t step() const { return block; }
  std::int64_t vectors_per_step() const { return block; }

  template <int U, class D>
  static HWY_INLINE void along(D d, const T* in, std::int64_t pitch, const Taps& taps,
                               hn::Vec<D> (&sums)[U]) {
    MULLION_UNROLL
    for (int u = 0; u < U; ++u) {
      sums[u] = hn::Mul(hn::LoadU(d, in + u * lanes_of<D>), hn::Set(d, taps.weights[0]));
    }
    add_taps(d, in, pitch, taps.weights, {1, std::min(taps.count, run)}, sums);
    for (std::int64_t first = run; HWY_UNLIKELY(first < taps.count); first += run) {
      hn::Vec<D> part[U];
      MULLION_UNROLL
      for (int u = 0; u < U; ++u) part[u] = hn::Zero(d);
      add_taps(d, in, pitch, taps.weights, {first, std::min(taps.count, first + run)}, part);
      MULLION_UNROLL
      for (int u = 0; u < U; ++u) sums[u] = hn::Add(sums[u], part[u]);
    }
  }

  HWY_INLINE void turn(const T* const* from, std::int64_t at, Lane* to) const {
    const Turned d;
    hn::Vec<Turned> v[block];
    MULLION_UNROLL
    for (int k = 0; k < block; ++k) v[k] = load_blocks<block>(d, from + k, at);
    transpose_blocks(d, v);
    MULLION_UNROLL
    for (int k = 0; k < block; ++k) hn::Store(v[k], d, to + k * lines);
  }

  // `first` counts pixels from the first that was turned.
  template <int U>
  HWY_INLINE void across(const Lane* turned, std::int64_t first, const Taps& taps,
                         hn::Vec<Turned> (&sums)[U]) const {
    along(Turned(), turned + first * pitch_ * lines, pitch_ * lines, taps, sums);
  }

  static HWY_INLINE void turn_back(const Lane* from, T* const* to, std::int64_t at) {
    const Turned d;
    hn::Vec<Turned> v[block];
    MULLION_UNROLL
    for (int k = 0; k < block; ++k) v[k] = hn::Load(d, from + k * lines);
    transpose_blocks(d, v);
    MULLION_UNROLL
    for (int k = 0; k < block; ++k) store_blocks<block>(v[k], d, to + k, at);
  }

 private:
  // Taps are summed in runs of this many, so that a great reduction does not drift.
  static constexpr std::int64_t run = 256;

  template <int U, class D>
  static HWY_INLINE void add_taps(D d, const T* in, std::int64_t pitch, const T* weights,
                                  Interval taps, hn::Vec<D> (&sums)[U]) {
    HWY_UNROLL(1)
    for (std::int64_t k = taps.lo; k < taps.hi; ++k) {
      if (HWY_UNLIKELY(weights[k] == 0)) continue;  // It adds nothing, even if it is infinite.
      const auto weight = hn::Set(d, weights[k]);
      MULLION_UNROLL
      for (int u = 0; u < U; ++u) {
        sums[u] = hn::MulAdd(hn::LoadU(d, in + k * pitch + u * lanes_of<D>), weight, sums[u]);
      }
    }
  }

  std::int64_t pitch_;
};

// A lane holds the same element of two neighbouring taps as 16-bit numbers, so one instruction
// weighs both and adds them. The weights' high and low parts have sums of their own, which are
// joined at the end. That is exact.
template <bool has_low>
class ByteSums {
 public:
  using T = std::uint8_t;
  using Lane = std::int32_t;
  using Taps = OutputTaps<std::int16_t>;
  using Turned = hn::ScalableTag<Lane>;
  static constexpr int vectors = 1;
  static constexpr std::int64_t lines = lanes_of<Turned>;
  static constexpr int block = block_size;

  // Two pixels must fit a block.
  static bool can_turn(std::int64_t /*pixel*/, std::int64_t pitch) { return 2 * pitch <= block; }

  // Pairs 2k and 2k + 1 of a block go to the even and the odd bytes of its word k.
  ByteSums(std::int64_t pixel, std::int64_t pitch)
      : pixel_(pixel), step_(block / (2 * pitch) * 2 * pitch), pairs_(step_ / (2 * pitch) * pixel) {
    for (std::int64_t first = 0, pair = 0; first < step_; first += 2 * pitch) {
      for (std::int64_t c = 0; c < pixel; ++c, ++pair) {
        order_[pair / 2 * 4 + pair % 2] = static_cast<T>(first + c);
        order_[pair / 2 * 4 + pair % 2 + 2] = static_cast<T>(first + c + pitch);
      }
    }
  }

  std::int64_t step() const { return step_; }
  std::int64_t vectors_per_step() const { return pairs_; }

  template <class D>
  static HWY_INLINE void along(D d, const T* in, std::int64_t pitch, const Taps& taps,
                               hn::Vec<D> (&result)[1]) {
    if constexpr (lanes_of<D> == 1) {
      std::int64_t sum = half << low_weight_bits;
      for (std::int64_t k = 0; k < taps.count; ++k) {
        sum += in[k * pitch] * (std::int64_t{taps.weights[k + 1]} * 256 + taps.low[k + 1]);
      }
      sum >>= high_weight_bits + low_weight_bits;
      result[0] = hn::Set(d, static_cast<T>(std::clamp<std::int64_t>(sum, 0, 255)));
    } else {
      const hn::Repartition<Lane, D> d32;
      hn::Vec<decltype(d32)> sums[4];
      weigh_pairs(d32, taps, 1, sums, [&](std::int64_t k, auto& pairs) HWY_ATTR {
        const auto even = hn::LoadU(d, in + 2 * k * pitch);
        const auto odd = hn::LoadU(d, in + std::min(2 * k + 1, taps.count - 1) * pitch);
        const hn::Vec<D> halves[] = {hn::InterleaveLower(d, even, odd),
                                     hn::InterleaveUpper(d, even, odd)};
        MULLION_UNROLL
        for (int h = 0; h < 2; ++h) {
          pairs[2 * h] = hn::BitCast(d32, hn::InterleaveLower(d, halves[h], hn::Zero(d)));
          pairs[2 * h + 1] = hn::BitCast(d32, hn::InterleaveUpper(d, halves[h], hn::Zero(d)));
        }
      });
      result[0] = pack_blocks(d, sums);
    }
  }

  // It writes 8 vectors, of which the next step overwrites those that hold no pair.
  HWY_INLINE void turn(const T* const* from, std::int64_t at, Lane* to) const {
    const Turned d;
    const hn::Repartition<T, Turned> d8;
    const hn::Repartition<std::uint16_t, Turned> d16;
    const auto order = hn::LoadDup128(d8, order_);
    hn::Vec<Turned> v[4];
    MULLION_UNROLL
    for (int k = 0; k < 4; ++k) {
      v[k] = hn::BitCast(d, hn::TableLookupBytes(load_blocks<4>(d8, from + k, at), order));
    }
    transpose_blocks(d, v);
    MULLION_UNROLL
    for (int k = 0; k < 4; ++k) {
      if (k == 3 && pairs_ <= 6) break;
      const auto odd = hn::ShiftRight<8>(hn::BitCast(d16, v[k]));
      hn::Store(hn::And(v[k], hn::Set(d, 0x00ff00ff)), d, to + 2 * k * lines);
      hn::Store(hn::BitCast(d, odd), d, to + (2 * k + 1) * lines);
    }
  }

  // If `first` is odd, the pixel before it completes its pair, with a weight of 0.
  template <int U>
  HWY_INLINE void across(const Lane* turned, std::int64_t first, const Taps& taps,
                         hn::Vec<Turned> (&sums)[U]) const {
    const std::int64_t pitch = pixel_ * lines;
    const Lane* in = turned + (first >> 1) * pitch;
    weigh_pairs(Turned(), taps, 1 - (first & 1), sums, [&](std::int64_t k, auto& pairs) HWY_ATTR {
      MULLION_UNROLL
      for (int u = 0; u < U; ++u) pairs[u] = load_once(Turned(), in + k * pitch + u * lines);
    });
  }

  static HWY_INLINE void turn_back(const Lane* from, T* const* to, std::int64_t at) {
    alignas(block) static constexpr T by_line[] = {0, 4, 8,  12, 1, 5, 9,  13,
                                                   2, 6, 10, 14, 3, 7, 11, 15};
    const Turned d;
    const hn::Repartition<T, Turned> d8;
    hn::Vec<Turned> v[4];
    MULLION_UNROLL
    for (int k = 0; k < 4; ++k) {
      hn::Vec<Turned> sums[4];
      MULLION_UNROLL
      for (int j = 0; j < 4; ++j) sums[j] = hn::Load(d, from + (4 * k + j) * lines);
      v[k] =
          hn::BitCast(d, hn::TableLookupBytes(pack_blocks(d8, sums), hn::LoadDup128(d8, by_line)));
    }
    transpose_blocks(d, v);
    MULLION_UNROLL
    for (int k = 0; k < 4; ++k) store_blocks<4>(hn::BitCast(d8, v[k]), d8, to + k, at);
  }

 private:
  static constexpr Lane half = 1 << (high_weight_bits - 1);

  // Pair k, which `load` gives, has entries `first` + 2k and the next of the lists of weights. The
  // sums come out rounded to whole numbers, but not clamped.
  template <int U, class D, class Load>
  static HWY_INLINE void weigh_pairs(D d, const Taps& taps, std::int64_t first,
                                     hn::Vec<D> (&sums)[U], const Load& load) {
    [[maybe_unused]] hn::Vec<D> lows[U];
    MULLION_UNROLL
    for (int u = 0; u < U; ++u) {
      sums[u] = hn::Set(d, half);
      lows[u] = hn::Zero(d);
    }
    const auto add_pair = [&](std::int64_t k) HWY_ATTR {
      hn::Vec<D> pairs[U];
      load(k, pairs);
      add_products(d, pairs, taps.weights + first + 2 * k, sums);
      if constexpr (has_low) add_products(d, pairs, taps.low + first + 2 * k, lows);
    };
    add_pair(0);  // Often the only one.
    const std::int64_t count = (taps.count + 2 - first) >> 1;
    HWY_UNROLL(1)
    for (std::int64_t k = 1; k < count; ++k) add_pair(k);
    MULLION_UNROLL
    for (int u = 0; u < U; ++u) {
      if constexpr (has_low) sums[u] = hn::Add(sums[u], hn::ShiftRight<low_weight_bits>(lows[u]));
      sums[u] = hn::ShiftRight<high_weight_bits>(sums[u]);
    }
  }

  template <int U, class D>
  static HWY_INLINE void add_products(D d, const hn::Vec<D> (&pairs)[U],
                                      const std::int16_t* weights, hn::Vec<D> (&sums)[U]) {
    Lane both = 0;
    std::memcpy(&both, weights, sizeof(both));
    MULLION_UNROLL
    for (int u = 0; u < U; ++u) sums[u] = add_pair_products(d, pairs[u], hn::Set(d, both), sums[u]);
  }

  std::int64_t pixel_;
  std::int64_t step_;
  std::int64_t pairs_;
  alignas(block) T order_[block] = {};
};

}  // namespace mullion::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
