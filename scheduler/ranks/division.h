// A division gives each rank one box of a tensor, its block. Blocks may be empty, and may overlap.
#pragma once

#include <vector>

#include "mullion/scheduler/run/plan_data.h"

namespace mullion::detail {

using Division = std::vector<Box>;  // By rank.

// How many stretches each axis of the plan's main tensor is cut into. Of all the grids of this many
// ranks, it is the one in which a block needs the least of its inputs. The plan is one for parts.
Shape choose_rank_grid(const PlanData& plan, const PlanOptions& options, int ranks);

// Blocks in row-major order: on `grid` if that suits the box, so that tensors which are read
// together are cut alike, and otherwise on a grid of its own. Every rank holds a single element.
Division divide(const Box& box, const Shape& grid, int ranks);

// The part of a block that lies in the box. If it is empty, it still lies within the box.
Box clamped(Box block, const Box& box);

// A part of the box that no block holds, if there is one.
std::optional<Box> gap_in(const Division& division, const Box& box);

// Finds the blocks that meet a box without trying them all. It keeps the hull of every aligned run
// of 2, 4, 8... ranks, and skips a run whose hull misses the box. Blocks in row-major order lie
// near those of the next ranks, so a search takes about the logarithm of their number.
class BlockFinder {
 public:
  explicit BlockFinder(const Division& blocks);  // They must outlive it.

  // The first rank from this one on whose block meets the box, or else the number of ranks.
  int first_meeting(const Box& box, int rank) const;

 private:
  const Division& blocks_;
  std::vector<std::vector<Box>> hulls_;  // Those at index k are of runs of 2 << k ranks.
};

}  // namespace mullion::detail
