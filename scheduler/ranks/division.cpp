#include "mullion/scheduler/ranks/division.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>

#include "mullion/core/detail/walk.h"
#include "mullion/scheduler/detail/plan_access.h"
#include "mullion/scheduler/parts/part.h"
#include "mullion/windows/iteration/iteration.h"

namespace mullion::detail {
namespace {

constexpr int most_cut_axes = 4;

// Every way to share out the ranks among the longest axes.
std::vector<Shape> grids_for(const Shape& shape, int ranks) {
  std::vector<int> axes(shape.rank());
  std::iota(axes.begin(), axes.end(), 0);
  std::stable_sort(axes.begin(), axes.end(), [&](int a, int b) { return shape[a] > shape[b]; });
  axes.resize(std::min(shape.rank(), most_cut_axes));
  std::vector<Shape> grids;
  Shape grid = Shape::filled(shape.rank(), 1);
  const std::function<void(std::size_t, int)> share = [&](std::size_t k, int left) {
    for (int count = k + 1 == axes.size() ? left : 1; count <= left; ++count) {
      if (left % count != 0) continue;
      grid[axes[k]] = count;
      k + 1 == axes.size() ? grids.push_back(grid) : share(k + 1, left / count);
    }
  };
  if (!axes.empty()) share(0, ranks);
  return grids;
}

Box middle_block(const Shape& shape, const Shape& grid) {
  Box box;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    const std::int64_t extent = ceil_div(shape[axis], grid[axis]);
    const std::int64_t lo = std::min(grid[axis] / 2 * extent, shape[axis] - extent);
    box.push_back({lo, lo + extent});
  }
  return box;
}

// How much a block's surface adds to it. A cut across rows counts more, as it leaves short runs.
double surface_factor(const Shape& shape, const Shape& grid) {
  double factor = 1;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    const double weight = axis + 1 == shape.rank() ? 8 : 2 + 0.01 * axis;
    if (grid[axis] > 1)
      factor += weight / real(std::max<std::int64_t>(shape[axis] / grid[axis], 1));
  }
  return factor;
}

template <class Cost>
Shape cheapest_grid(const Shape& shape, int ranks, const Cost& cost) {
  Shape best;
  double least = HUGE_VAL;
  for (const Shape& grid : grids_for(shape, ranks)) {
    const double price = cost(middle_block(shape, grid)) * surface_factor(shape, grid);
    if (price < std::exchange(least, std::min(least, price))) best = grid;
  }
  return best;
}

Shape compact_grid(const Shape& shape, int ranks) {
  return cheapest_grid(shape, ranks, [](const Box& block) { return real(volume(block)); });
}

int largest_of(const PlanData& plan, std::span<const Port> ports) {
  int largest = -1;
  for (const Port& port : ports) {
    const int tensor = tensor_of(plan, port);
    if (largest < 0 ||
        volume(plan.graph.tensors[tensor].shape) > volume(plan.graph.tensors[largest].shape))
      largest = tensor;
  }
  return largest;
}

}  // namespace

Shape choose_rank_grid(const PlanData& plan, const PlanOptions& options, int ranks) {
  for (const Step& step : plan.steps) {
    if (!std::holds_alternative<LoopStep>(step.work)) continue;
    const Graph body = unrolled(*iteration_of(*step.nodes[0]), 1);
    return choose_rank_grid(*plan_for_parts(GraphAccess::lists(body), options, true), options,
                            ranks);
  }
  const auto shape_of_largest = [&](std::span<const Port> ports) {
    return ports.empty() ? Shape{} : plan.graph.tensors[largest_of(plan, ports)].shape;
  };
  const Shape input = shape_of_largest(plan.inputs);
  const Shape output = shape_of_largest(plan.outputs);
  // An output that sums up its input says little about where the work is.
  if (volume(output) <= 1 || volume(output) < volume(input) / 1024)
    return compact_grid(input, ranks);
  PartTracer tracer(plan);
  const std::vector<bool> given = given_to_every_part(plan);
  return cheapest_grid(output, ranks, [&](const Box& block) {
    const Part part = tracer.trace({{{largest_of(plan, plan.outputs), block}}}, given);
    double ns = part.ns();
    for (const Port& port : plan.inputs) {
      ns += needed_bytes(plan, part, port.tensor) * plan.target.costs.memory_byte;
    }
    return ns;
  });
}

Division divide(const Box& box, const Shape& grid, int ranks) {
  if (volume(box) <= 1) return Division(ranks, box);
  const Shape shape = shape_of(box);
  Shape counts = compact_grid(shape, ranks);
  if (grid.rank() == shape.rank() && volume(grid) == ranks &&
      volume(middle_block(shape, grid)) / 2 <= volume(middle_block(shape, counts)))
    counts = grid;
  Division blocks;
  for_each_index(box_of(counts), [&](const Index& index) {
    Box& block = blocks.emplace_back(box);
    for (int axis = 0; axis < box.rank(); ++axis) {
      const auto cut = [&](std::int64_t k) {
        return box[axis].lo + static_cast<std::int64_t>(Wide{shape[axis]} * k / counts[axis]);
      };
      block[axis] = {cut(index[axis]), cut(index[axis] + 1)};
    }
  });
  return blocks;
}

Box clamped(Box block, const Box& box) {
  for (int axis = 0; axis < box.rank(); ++axis) {
    const auto [lo, hi] = box[axis];
    block[axis] = {std::clamp(block[axis].lo, lo, hi), std::clamp(block[axis].hi, lo, hi)};
  }
  return block;
}

std::optional<Box> gap_in(const Division& division, const Box& box) {
  if (is_empty(box)) return std::nullopt;
  std::vector<Box> gaps = {box};
  for (const Box& block : division) subtract(gaps, block);
  return gaps.empty() ? std::nullopt : std::optional(gaps[0]);
}

BlockFinder::BlockFinder(const Division& blocks) : blocks_(blocks) {
  for (std::span<const Box> runs = blocks; runs.size() > 1; runs = hulls_.back()) {
    std::vector<Box> pairs;
    for (std::size_t k = 0; k < runs.size(); k += 2) {
      pairs.push_back(k + 1 < runs.size() ? hull(runs[k], runs[k + 1]) : runs[k]);
    }
    hulls_.push_back(std::move(pairs));
  }
}

int BlockFinder::first_meeting(const Box& box, int rank) const {
  const auto misses = [&](const Box& other) { return is_empty(intersect(box, other)); };
  const int ranks = static_cast<int>(blocks_.size());
  while (rank < ranks && misses(blocks_[rank])) {
    int level = 0;
    while (level < std::ssize(hulls_) && misses(hulls_[level][rank >> (level + 1)])) ++level;
    rank = ((rank >> level) + 1) << level;
  }
  return std::min(rank, ranks);
}

}  // namespace mullion::detail
