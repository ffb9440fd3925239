// What --memory leaves for the stream. The flag bounds how far the peak resident size may rise over
// that of an idle command, and some of that is gone before the stream starts: the graph, the plan,
// and the pages of code that have run. More code is yet to run, and threads are yet to start and to
// record their tiles.
#pragma once

#include <cstdint>
#include <string>

#include "mullion/scheduler/plan.h"

namespace mullion::cli {

class MemoryBudget {
 public:
  // From a size such as "64M". It must be made while the command is still idle.
  explicit MemoryBudget(const std::string& size);

  std::int64_t bytes() const { return bytes_; }
  // With fewer threads than the options have, if those would take over a third of it.
  Plan plan(const Graph& graph, PlanOptions options) const;
  // What the command needs of it beside the stream, from now on. Refuses a budget that this fills.
  std::int64_t overhead(const Plan& plan) const { return overhead(reserve_for_threads(plan)); }
  // The same, where the threads need this much.
  std::int64_t overhead(std::int64_t for_threads) const;

 private:
  static std::int64_t reserve_for_threads(const Plan& plan);

  std::int64_t bytes_;
  std::int64_t idle_;
};

}  // namespace mullion::cli
