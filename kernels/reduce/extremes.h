// The inner loops of argmax and argmin, for one element type. Each finds the first extreme element
// of a sequence, and a NaN is beyond every number.
#pragma once

#include <cstddef>
#include <cstdint>

#include "mullion/kernels/reduce/folds.h"

namespace mullion::detail {

struct Extremes {
  // Of each column. Rows have at least `max_vector_bytes`, here and in the next. Results are
  // `stride` elements apart.
  void (*down)(std::int64_t* into, std::int64_t stride, const FoldRows& rows) = nullptr;
  // Where a row first has this element, which is its extreme.
  std::int64_t (*find)(const std::byte* row, std::int64_t width,
                       const std::byte* extreme) = nullptr;
  // Of any one sequence, whose elements are `pitch` bytes apart.
  std::int64_t (*walk)(const std::byte* first, std::int64_t pitch, std::int64_t length) = nullptr;
  // Copies the element of each column that is in its row of `rows`. Those are `stride` elements
  // apart.
  void (*pick)(std::byte* into, const std::byte* first, std::int64_t stride,
               const std::int64_t* rows, std::int64_t width) = nullptr;
};

// For the best instruction set at hand. `kind` is `max` or `min`.
Extremes find_extremes(DType type, Reduction kind);

}  // namespace mullion::detail
