// Runs a loop on whole tensors, without allocating. It serves one run at a time.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "mullion/scheduler/executor.h"
#include "mullion/scheduler/loops/loop_plan.h"

namespace mullion::detail {

class Sweeper;

// The count of a loop that takes it at run time. An error names the loop.
std::int64_t count_of_steps(const AnyView& view, std::string_view loop);

class LoopRunner {
 public:
  // Both must outlive it. `workspace` is aligned to a cache line, and has the plan's
  // `workspace_bytes`. Nothing is kept there between runs.
  LoopRunner(const LoopPlan& plan, std::byte* workspace);
  LoopRunner(const LoopRunner&) = delete;
  LoopRunner& operator=(const LoopRunner&) = delete;
  ~LoopRunner();

  // `views` are all of each of the node's inputs and then of its outputs, with any strides, but
  // without the empty ones. No output overlaps another view. To the observer it is the one tile of
  // `step`.
  void run(std::span<const AnyView> views, const RunOptions& options, int step);

 private:
  void take_views(std::span<const AnyView> views);
  std::int64_t read_count() const;
  std::int64_t take_steps(std::int64_t done, std::int64_t wanted, const RunOptions& options);
  void take_step(Executor& executor, std::int64_t done, bool tested, const RunOptions& options);
  void write_results(std::int64_t done) const;

  const LoopPlan& plan_;
  const Iteration& iteration_;
  std::vector<AnyView> views_;
  LoopMemory memory_;
  std::unique_ptr<Sweeper> sweeper_;  // Or else the next.
  std::optional<Executor> step_;
  std::optional<Executor> tested_step_;
  std::vector<AnyView> inputs_;  // Of one of those two.
  std::vector<AnyView> outputs_;
  std::uint8_t holds_ = 0;  // The condition.
};

}  // namespace mullion::detail
