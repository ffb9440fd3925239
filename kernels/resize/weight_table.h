// The first tap and the weights of each output along one axis, as the loops read them.
//
// A plan holds no table, since an axis may be far longer than memory. Each worker has one of
// bounded size, and fills an entry when a tile first needs it. So a crop pays only for what it
// keeps, and later runs pay nothing, unless the axis is longer than the table.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "mullion/kernels/resize/filter.h"

namespace mullion::detail {

// The weights of bytes are in fixed point. Each is (high << 8) + low, since vectors multiply and
// add 16-bit numbers at twice the rate of wider ones.
inline constexpr int high_weight_bits = 14;
inline constexpr int low_weight_bits = 8;

// The entries of some outputs in a row.
struct AxisWeights {
  const Interval* taps;  // The inputs of each. The weights at their two ends are not 0.
  Interval inputs;       // Of them all.
  // Floats have a weight of their own type for each tap. Bytes have two lists of `int16_t`, high
  // and then low, each with a 0 on either side so that taps can be paired from an odd or an even
  // one.
  const std::byte* entries;
  std::int64_t entry_bytes;
  bool has_low;  // Whether any low part is not 0.

  template <class Weight>
  const Weight* of(std::int64_t output) const {
    return reinterpret_cast<const Weight*>(entries + output * entry_bytes);
  }
};

class WeightTable {
 public:
  // For u8, f32 or f64.
  WeightTable(const AxisFilter& filter, DType dtype);

  // The most outputs that `cover` takes.
  static std::int64_t capacity(const AxisFilter& filter, DType dtype);

  // The result lasts until the next call. It allocates nothing.
  AxisWeights cover(Interval outputs);

 private:
  void fill(std::int64_t slot);

  AxisFilter filter_;
  DType dtype_;
  std::int64_t entry_bytes_;
  std::int64_t first_ = 0;      // The output in slot 0.
  std::vector<Interval> taps_;  // Empty where a slot is not filled.
  std::unique_ptr<std::byte[]> entries_;
  std::vector<double> exact_;  // One output's weights, before they are rounded.
  bool has_low_ = false;
};

}  // namespace mullion::detail
