// Scans the sequences of a tile. Each is taken from first to last, so its bits depend on nothing
// else. Every step waits for the one before, so speed comes from taking several sequences at once.
// Where they lie side by side, as in a scan down an image, they are the lanes of vectors. Rows of
// 4-byte elements are transposed in registers to the same end. Any others are taken eight at a
// time, as scalars.
#pragma once

#include <cstddef>
#include <cstdint>

#include "mullion/kernels/reduce/reducer.h"
#include "mullion/kernels/scan/recurrence.h"

namespace mullion::detail {

struct Scan {
  DType type = DType::f32;
  int axis = 0;
  bool reverse = false;
  double decay = 1;  // A finite number of `type`.
  Recurrence recurrence = nullptr;
  RowRecurrence row_recurrence = nullptr;
};

struct ScanTile {
  const Scan& scan;
  const std::byte* in;
  std::byte* out;  // Null if only `carried` is wanted. Its strides are then 0.
  ReduceLoop along;
  ReduceLoops sequences;
  // If not null, an element for each sequence in the order of their loops: the result before its
  // first, which is replaced by its last.
  std::byte* carried = nullptr;
};

void scan_tile(const ScanTile& tile);

// Writes what comes before a sequence: a zero whose product with the decay changes no sum.
void fill_with_start(const Scan& scan, std::byte* row, std::int64_t count);

}  // namespace mullion::detail
