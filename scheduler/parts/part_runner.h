// Runs parts of one plan. A patch that is just a box which is wanted is written where it is wanted.
// The others share a workspace, in which each lives until its last reader has run.
#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "mullion/scheduler/parts/part.h"
#include "mullion/scheduler/run/worker_slot.h"
#include "mullion/scheduler/threads/chunk_dealer.h"

namespace mullion::detail {

// What a part needs besides the memory that it is given, if that is dense.
struct PartMemory {
  std::int64_t patch_bytes = 0;
  std::int64_t scratch_bytes = 0;  // For each thread.
  std::int64_t loop_bytes = 0;     // In place of all threads' scratch, while a loop runs.

  std::int64_t on(int threads) const {
    return patch_bytes + std::max(threads * scratch_bytes, loop_bytes);
  }
};
PartMemory memory_of(const PlanData& plan, const Part& part);

// A dense view of a box of a tensor.
AnyView view_of(const PlanData& plan, int tensor, const Box& box, void* memory);

class PartRunner {
 public:
  PartRunner(const PlanData& plan, int threads);

  // Makes the workspace at least this large. Otherwise it grows as parts need.
  void reserve(std::int64_t bytes);
  // `given` must hold what the part needs of the tensors that are given, other than constants; it
  // throws before anything is written if not. `targets` has a view for each box that is wanted.
  void run(const Part& part, std::span<const TensorView> given, std::span<const AnyView> targets,
           const RunOptions& options);

 private:
  // Memory that grows, and keeps nothing when it does.
  struct Buffer {
    std::shared_ptr<void> memory;
    std::int64_t size = 0;

    void* at_least(std::int64_t bytes);
  };

  void hold_given(const Part& part, int tensor, std::span<const TensorView> given);
  AnyView gather(const Part& part, int tensor, const Box& box, std::span<const TensorView> given);
  void place_patches(const Part& part, std::span<const AnyView> targets);
  void run_step(const Part& part, const Part::Run& run);
  void run_loop(const Part::Run& run, const LoopPlan& loop);
  void run_tiles(const BoundStep& step, int threads);
  Worker worker(int slot) const;

  const PlanData& plan_;
  std::vector<BoundStep> steps_;
  std::vector<WorkerSlot> slots_;
  ChunkDealer dealer_;
  Buffer workspace_;
  std::vector<Buffer> gathered_;

  // Of the current part.
  std::vector<std::vector<AnyView>> held_;  // For each tensor.
  std::vector<AnyView> patches_;
  std::size_t gathers_ = 0;
  PartMemory memory_;
  const RunOptions* options_ = nullptr;
};

}  // namespace mullion::detail
