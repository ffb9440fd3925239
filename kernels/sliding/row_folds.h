// Two rows combined element by element, which is all the arithmetic that a wide pool needs.
#pragma once

#include <cstddef>
#include <cstdint>

#include "mullion/kernels/ops.h"

namespace mullion::detail {

struct RowFold {
  std::byte* to;  // It may be `a`, with `b` further on.
  const std::byte* a;
  const std::byte* b;  // If it is null, `a` is passed on.
  std::int64_t count;
  // For a mean: what each is multiplied by first, and what the result is divided by.
  double a_scale = 1;
  double b_scale = 1;
  double divisor = 1;
};

using RowFoldFunction = void (*)(const RowFold&);
// For a sum, a mean, a maximum or a minimum. The instruction set is chosen here.
RowFoldFunction find_row_fold(DType type, Reduction kind);

}  // namespace mullion::detail
