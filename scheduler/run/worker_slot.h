// What one worker of an executor keeps from run to run.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "mullion/scheduler/run/tile_runner.h"

namespace mullion::detail {

struct alignas(cache_line) WorkerSlot {
  TileRunner runner;
  std::vector<std::shared_ptr<void>> states;  // One for each of the plan's stateful kernels.
};

// Makes room for one of the plan's steps in each slot, and the states of its kernels.
void prepare_slots(const PlanData& plan, int step, std::span<WorkerSlot> slots);

}  // namespace mullion::detail
