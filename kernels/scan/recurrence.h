// The inner loop of a scan, y[i] = x[i] + decay * y[i - 1], for neighbouring sequences at once. The
// product and the sum each round, on every instruction set.
#pragma once

#include <cstddef>
#include <cstdint>

#include "mullion/core/type.h"

namespace mullion::detail {

// Each column is a sequence. `out` may be `in`.
struct ScanRows {
  const std::byte* in;
  std::int64_t in_pitch;  // In bytes, like the other.
  std::byte* out;
  std::int64_t out_pitch;
  std::int64_t count;
  std::int64_t width;  // In elements.
};

// `last` is a row that holds the results before the first, and is left with the last ones.
using Recurrence = void (*)(std::byte* last, const ScanRows& rows, double decay);

// The same with a sequence in each row, so `last` has `count` elements. `out` may be null.
using RowRecurrence = void (*)(std::byte* last, const ScanRows& rows, double decay, bool reverse);

// A few sequences that lie anywhere: each starts this many bytes into `in` and `out`. Those past
// `width` repeat the last one.
struct ScanStarts {
  static constexpr int count = 8;

  std::int64_t in[count];
  std::int64_t out[count];
};
// The same for those, as the columns of `rows`. `out` may be null.
void scan_apart(DType type, std::byte* last, const ScanRows& rows, const ScanStarts& starts,
                double decay);

// For the best instruction set at hand. The second is null unless elements have 4 bytes.
Recurrence find_recurrence(DType type, double decay);
RowRecurrence find_row_recurrence(DType type, double decay);

}  // namespace mullion::detail
