// The inner loops of a reduction, for one element type and one way of combining two elements. Each
// combines in an order that its counts alone decide, and touches only the elements that it names.
#pragma once

#include <cstddef>
#include <cstdint>

#include "mullion/kernels/ops.h"

namespace mullion::detail {

struct FoldRows {
  const std::byte* first;
  std::int64_t pitch;  // In bytes.
  std::int64_t count;  // At least 1, like the next.
  std::int64_t width;  // In elements.
};

struct Folds {
  // Combines the rows, one after another, into the row `into`; or into nothing, if `fresh`.
  using Down = void (*)(std::byte* into, const FoldRows& rows, bool fresh);
  using Divide = bool (*)(std::byte* row, std::int64_t count, double divisor);

  int size = 0;
  // Long reductions keep totals apart from their partial results. Totals of f32 sums are f64.
  int total_size = 0;
  // Results are elements, but those of a block are totals, and f64 totals may give an f32.
  int result_size = 0;
  Down down = nullptr;
  Down absorb = nullptr;  // Elements into totals.
  Down merge = nullptr;   // Totals into totals.
  // Combines each row, of at least `max_vector_bytes`, into one element of `into`.
  void (*along)(std::byte* into, const FoldRows& rows) = nullptr;
  // Turns totals into results.
  void (*narrow)(std::byte* into, const std::byte* totals, std::int64_t count) = nullptr;
  // Only for a mean. They return whether all the quotients are finite.
  Divide divide = nullptr;
  Divide divide_totals = nullptr;
};

// For the best instruction set at hand. `result` is `type`, or for a sum or a mean the other float.
Folds find_folds(DType type, Reduction kind, DType result);

}  // namespace mullion::detail
