// The inner loops of a scatter. Totals are f64 for floats, and u64 for integers, which wrap alike.
#pragma once

#include <cstddef>
#include <cstdint>

#include "mullion/core/box.h"
#include "mullion/core/type.h"

namespace mullion::detail {

// Some elements of an operand.
struct Strided {
  const std::byte* first = nullptr;
  std::int64_t stride = 0;  // In elements.
};

// Neighbouring values often go to one total, and each addition would wait for the one before. So
// they are dealt to several copies of the totals, unless `pitch` is 0. Before each copy lie
// `spare_totals`, which take the values that are dropped, without a branch.
struct Totals {
  std::byte* first = nullptr;
  std::int64_t pitch = 0;  // In totals.
};
inline constexpr int total_copies = 4;
inline constexpr std::int64_t spare_totals = 8;

// Adds `stride` to each position for each place that its index lies into `span`. An index outside
// that makes its position negative for good.
using Locate = void (*)(std::int64_t* positions, Strided indices, std::int64_t count, Interval span,
                        std::int64_t stride);
// Adds each value to the total at its position.
using Deposit = void (*)(Totals totals, const std::int64_t* positions, Strided values,
                         std::int64_t count);
// Adds an integer to the total at each index. There is a total for every index of the type.
using Tally = void (*)(Totals totals, Strided indices, std::int64_t count, std::uint64_t value);

// For the best instruction set at hand.
Locate find_locate(DType index);
Deposit find_deposit(DType value);
Tally find_tally(DType index);  // Null, unless it is u8 or u16.

}  // namespace mullion::detail
