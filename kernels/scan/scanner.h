// Scans the sequences of a tile. Each is taken from first to last, so its bits depend on nothing
// else, and a vector holds one element of several sequences. Where those are neighbours in memory,
// as in a scan down an image, they are read where they lie. Rows of 4-byte elements are
// transposed in registers. Otherwise a piece of some tens of sequences is transposed into a buffer,
// and back again.
#pragma once

#include <cstddef>
#include <cstdint>

#include "mullion/kernels/reduce/reducer.h"
#include "mullion/kernels/scan/recurrence.h"

namespace mullion::detail {

// How many sequences are transposed together.
inline constexpr std::int64_t scanned_together = 32;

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
