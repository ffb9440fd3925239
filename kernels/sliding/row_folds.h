// Rows combined element by element, which is all the arithmetic that a wide pool needs.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "mullion/kernels/ops.h"

namespace mullion::detail {

struct FoldedRow {
  const std::byte* data;
  double scale = 1;  // A mean multiplies it by this first. A sum of integers takes 1 or -1.
};

struct RowFold {
  std::byte* to;                    // It may be one of the rows, but overlaps none otherwise.
  std::span<const FoldedRow> rows;  // At least one. They are combined from first to last.
  std::int64_t count;
  double divisor = 1;  // Of a mean.
  // If it is not null, it gets all but the last row, of at least three. It may be one of those.
  std::byte* all_but_last = nullptr;
};

using RowFoldFunction = void (*)(const RowFold&);
// For a sum, a mean, a maximum or a minimum. The instruction set is chosen here.
RowFoldFunction find_row_fold(DType type, Reduction kind);

}  // namespace mullion::detail
