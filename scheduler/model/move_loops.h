// The loops that copy a tile of a move. The innermost one decides what they cost. It either copies
// runs that are contiguous on both sides; or shuffles vectors, where it reverses, takes every
// second to fourth element, or transposes; or else moves one element at a time.
#pragma once

#include <span>

#include "mullion/core/target.h"
#include "mullion/windows/detail/node.h"

namespace mullion::detail {

struct MoveLoops {
  double ns = 0;           // For each element, with both sides in the cache.
  bool keeps_rows = true;  // All of it is contiguous runs of a cache line or more, or whole rows.
  bool gathers = false;    // Some of it is moved an element or a short run at a time.
};

MoveLoops move_loops(const Node& move, const Box& window, std::span<const TensorInfo> tensors,
                     const Costs& costs);

// Whether so short a part of a row shares much of its cache lines with its neighbours.
inline bool is_narrow(std::int64_t elements, int size) { return elements < 2 * cache_line / size; }

}  // namespace mullion::detail
