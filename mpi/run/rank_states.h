// Where a rank keeps its blocks of a loop's states as the steps go by.
//
// There are two ways. A rank that sweeps its block (scheduler/ranks/block_sweep.h) keeps a ring of
// buffers for each state, as one process does. Any other keeps two copies, of which each stride
// reads one and writes the other. For each stride, the loop calls `locate` to learn where the new
// states go, then `sweep` if there is a swept box, runs the stride's parts, and calls `settle`.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>

#include "mullion/scheduler/executor.h"
#include "mullion/scheduler/ranks/rank_plan.h"

namespace mullion::detail {

class RankStates {
 public:
  virtual ~RankStates() = default;

  // What `sweep` finishes of the block, if it is swept. The rest is left to the stride's parts.
  virtual std::optional<Box> swept(int steps) const = 0;

  // The operands are the states and then the fixed ones. The views outlive the run.
  virtual void start(std::span<const AnyView> operands, std::span<const AnyView> results,
                     std::int64_t count) = 0;
  // Writes where each state lies after `done` steps. It is called once for each stride, in order.
  virtual void locate(std::int64_t done, std::span<AnyView> states) = 0;
  virtual void sweep(std::int64_t done, int steps, const RunOptions& options) = 0;
  // The parts of the stride that ends here have run.
  virtual void settle(std::int64_t done) = 0;
};

std::int64_t bytes_of_states(const RankPlan& outer, const LoopPhase& loop, int rank);
// `memory` has that many bytes, and is theirs while the loop runs.
std::unique_ptr<RankStates> states_of_rank(const RankPlan& outer, const LoopPhase& loop, int rank,
                                           std::byte* memory);

}  // namespace mullion::detail
