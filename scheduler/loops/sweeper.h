// Takes several time steps in one pass over memory, in the order of skew.h.
//
// It runs the plan of one step, with a binding for each time step. Level after level works on the
// histories' slots where they lie, so there are no halos to keep or to compute again.
#pragma once

#include <cstddef>
#include <deque>
#include <span>
#include <vector>

#include "mullion/scheduler/loops/loop_plan.h"
#include "mullion/scheduler/run/tile_runner.h"
#include "mullion/scheduler/threads/chunk_dealer.h"

namespace mullion::detail {

class Sweeper {
 public:
  // `workspace` is the part that belongs to the step's plan.
  Sweeper(const LoopPlan& loop, std::span<std::byte> workspace);

  // Adds so many versions after the version `done`.
  void run(const LoopMemory& memory, std::int64_t done, int steps, const RunOptions& options);

 private:
  // One step of the plan, in one time step.
  struct Level {
    BoundStep step;
    // The histories whose ghosts it refreshes, with their new versions.
    std::vector<std::pair<const History*, AnyView>> ghosted = {};
  };
  struct alignas(cache_line) Slot {
    TileRunner runner;
    GhostWriter ghosts;
    std::vector<std::shared_ptr<void>> states;
    std::vector<BoxRecordings> recordings;  // For each level.
  };

  void bind(const LoopMemory& memory, std::int64_t done, int time);
  Worker worker(int slot) const;
  void run_task(const Index& task, const Worker& worker);
  void run_box(std::size_t level, const Box& box, const Worker& worker);

  const LoopPlan& loop_;
  const Blocking& blocking_;
  const PlanData& plan_;
  std::span<std::byte> scratch_;
  std::vector<std::vector<Index>> phases_;
  std::deque<Binder> binders_;  // For each time step.
  std::vector<Level> levels_;
  std::vector<std::size_t> skewed_;  // Those that do not stand aside.
  bool overruns_ = false;            // A kernel writes past the end of its tensor.
  std::vector<Slot> slots_;
  ChunkDealer dealer_;

  // Of the sweep at hand.
  const RunOptions* options_ = nullptr;
  int level_count_ = 0;
};

}  // namespace mullion::detail
