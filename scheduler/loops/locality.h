// How far one time step carries information, which decides whether several can share a pass.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "mullion/scheduler/run/plan_data.h"

namespace mullion::detail {

struct Locality {
  // On an axis that is not local, an index may depend on any other.
  struct Axis {
    std::int64_t extent = 0;  // Around the windows of all steps.
    std::int64_t step = 1;    // Kernels take boxes in multiples of it.
    std::int64_t band = 1;    // They are cheapest for multiples of this.
    // No step's result depends on a changing element that is further away than this.
    std::int64_t reach = 0;
    std::int64_t recomputed = 0;  // The part of that by which stages grow a box.
    bool local = true;
    bool periodic = false;  // Its two ends count as neighbours.
  };

  PerAxis<Axis> axes;
  // For each step, whether it stands aside from the grid: it writes something small, such as the
  // time or a source's amplitude, from what is small or fixed. It runs whole, ahead of the others.
  std::vector<bool> aside;
  int steps = 0;    // The others.
  int element = 8;  // The bytes of the smallest that is stored.
  int scratch = 0;  // The bytes that a step keeps in scratch for each index, at most.
  double ns = 0;    // Of one time step on one thread, with all in the cache.
};

// Whether the step stores a result in this root.
bool writes_root(const Step& step, int root);

// Of a plan for sweeps whose first inputs are so many states. Nothing unless each of its steps can
// run a box at a time, in the coordinates of all the tensors that change.
std::optional<Locality> locality_of(const PlanData& plan, int states);

}  // namespace mullion::detail
