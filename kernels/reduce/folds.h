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

  int size = 0;
  // Long reductions keep totals apart from their partial results. Totals of f32 sums are f64.
  int total_size = 0;
  Down down = nullptr;
  Down absorb = nullptr;  // Elements into totals.
  Down merge = nullptr;   // Totals into totals.
  // Combines each row, of at least `max_vector_bytes`, into one element of `into`.
  void (*along)(std::byte* into, const FoldRows& rows) = nullptr;
  // Turns totals into elements.
  void (*narrow)(std::byte* into, const std::byte* totals, std::int64_t count) = nullptr;
  // Only for a mean. Returns whether all the quotients are finite.
  bool (*divide)(std::byte* row, std::int64_t count, std::int64_t divisor) = nullptr;
};

// For the best instruction set at hand.
Folds find_folds(DType type, Reduction kind);

}  // namespace mullion::detail
