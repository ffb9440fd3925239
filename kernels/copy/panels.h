// Transposes large planes through a buffer, where writing straight to the target goes badly.
//
// A plane is cut into *panels*, of so many rows that each target line gets a few cache lines. While
// one panel is moved, the source of the next is fetched. A panel is moved a cache line's worth of
// columns at a time: they are transposed into a buffer in the first-level cache, whose lines are
// then copied out whole. Each cache line of either side is thus used up as soon as it is touched,
// which lines that share a cache set need. In the buffer, loads and stores may also spill freely.
#pragma once

#include <cstdint>

#include "mullion/kernels/copy/transpose.h"

namespace mullion::detail {

// A panel has at most so many rows, and bytes of each target line, before it takes in a remainder.
inline constexpr std::int64_t panel_rows = 256;
inline constexpr std::int64_t panel_line_bytes = 512;

struct PanelLoop {
  // `panel` has at least `rows` rows, and a cache line each way. `next` is only fetched, and need
  // not be memory.
  void (*run)(const Patch& panel, const Patch& next);
  // What it transposes at once.
  std::int64_t rows;
  std::int64_t columns;
};

// For elements of up to 8 bytes.
PanelLoop panel_loop(std::int64_t width);

// Runs a whole transposition, whose first plane is given, or returns false if strips suit it
// better.
bool run_in_panels(const Nest& nest, const Patch& plane);

}  // namespace mullion::detail
