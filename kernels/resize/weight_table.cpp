#include "mullion/kernels/resize/weight_table.h"

#include <algorithm>
#include <cmath>
#include <span>

namespace mullion::detail {
namespace {

constexpr std::int64_t weight_table_bytes = 2 << 20;

std::int64_t entry_bytes_of(const AxisFilter& filter, DType dtype) {
  return dtype == DType::u8 ? checked_mul(filter.span(1) + 2, 2 * sizeof(std::int16_t))
                            : checked_mul(filter.span(1), size_of(dtype));
}

// Takes the weights that `rounded` makes 0 off both ends, and leaves at least one.
template <class Round>
std::span<const double> without_zero_ends(const double* weights, Interval& taps, Round rounded) {
  for (; taps.extent() > 1 && rounded(*weights) == 0; ++weights) ++taps.lo;
  while (taps.extent() > 1 && rounded(weights[taps.extent() - 1]) == 0) --taps.hi;
  return {weights, static_cast<std::size_t>(taps.extent())};
}

template <class T>
void store_real_weights(const double* weights, Interval& taps, std::byte* entry) {
  const auto rounded = [](double weight) { return static_cast<T>(weight); };
  std::ranges::transform(without_zero_ends(weights, taps, rounded), reinterpret_cast<T*>(entry),
                         rounded);
}

// Rounds to `bits` after the point, with halves away from 0. Returns whether a low part is not 0.
bool store_fixed_weights(const double* weights, Interval& taps, int bits, std::int16_t* high,
                         std::int16_t* low) {
  const double one = 1 << bits;
  const std::int32_t unit = 1 << (high_weight_bits + low_weight_bits - bits);
  const auto rounded = [&](double weight) {
    const double scaled = std::clamp(weight, -1.99, 1.99) * one;
    return static_cast<std::int32_t>(scaled + std::copysign(0.5, scaled)) * unit;
  };
  int lows = 0;
  *high++ = *low++ = 0;
  for (const double weight : without_zero_ends(weights, taps, rounded)) {
    const std::int32_t fixed = rounded(weight);
    *high++ = static_cast<std::int16_t>(fixed >> low_weight_bits);
    *low = static_cast<std::int16_t>(fixed & ((1 << low_weight_bits) - 1));
    lows |= *low++;
  }
  *high = *low = 0;
  return lows != 0;
}

}  // namespace

WeightTable::WeightTable(const AxisFilter& filter, DType dtype)
    : filter_(filter),
      dtype_(dtype),
      entry_bytes_(entry_bytes_of(filter, dtype)),
      taps_(capacity(filter, dtype)),
      entries_(std::make_unique_for_overwrite<std::byte[]>(taps_.size() * entry_bytes_)),
      exact_(filter.span(1)) {}

std::int64_t WeightTable::capacity(const AxisFilter& filter, DType dtype) {
  const std::int64_t bytes = checked_add(entry_bytes_of(filter, dtype), sizeof(Interval));
  return std::clamp<std::int64_t>(weight_table_bytes / bytes, 1, filter.outputs());
}

AxisWeights WeightTable::cover(Interval outputs) {
  if (outputs.lo < first_ || outputs.hi - first_ > std::ssize(taps_)) {
    first_ = outputs.lo;
    std::ranges::fill(taps_, Interval{});
  }
  const std::int64_t first = outputs.lo - first_;
  Interval inputs{INT64_MAX, INT64_MIN};
  for (std::int64_t slot = first; slot < outputs.hi - first_; ++slot) {
    if (taps_[slot].is_empty()) fill(slot);
    inputs = {std::min(inputs.lo, taps_[slot].lo), std::max(inputs.hi, taps_[slot].hi)};
  }
  return {&taps_[first], inputs, &entries_[first * entry_bytes_], entry_bytes_, has_low_};
}

void WeightTable::fill(std::int64_t slot) {
  const bool is_pillows = dtype_ == DType::u8 && filter_.antialiases();
  Interval& taps = taps_[slot] = filter_.weigh(first_ + slot, !is_pillows, exact_.data());
  std::byte* entry = &entries_[slot * entry_bytes_];
  if (dtype_ == DType::f32) return store_real_weights<float>(exact_.data(), taps, entry);
  if (dtype_ == DType::f64) return store_real_weights<double>(exact_.data(), taps, entry);
  // Other bytes need only be within 1, which two taps are without their low parts.
  has_low_ |= store_fixed_weights(exact_.data(), taps,
                                  high_weight_bits + (is_pillows ? low_weight_bits : 0),
                                  reinterpret_cast<std::int16_t*>(entry),
                                  reinterpret_cast<std::int16_t*>(entry + entry_bytes_ / 2));
}

}  // namespace mullion::detail
