// The plan of a loop: that of one step of its body, and where the state lies. Nothing in it grows
// with the count.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "mullion/scheduler/loops/blocking.h"
#include "mullion/scheduler/loops/history.h"
#include "mullion/scheduler/plan.h"

namespace mullion::detail {

struct LoopPlan {
  const Node* node = nullptr;
  std::string name;  // For messages.
  std::vector<History> histories;
  // Both take the body's inputs, in any layout, and give the next version of each history. The
  // second also gives the condition.
  Plan step;
  std::optional<Plan> tested_step = {};
  // If there is one, `step` runs in sweeps, and its tiles are no larger than the blocks.
  std::optional<Blocking> blocking = {};
  std::vector<bool> aside = {};  // As in Locality.
  // If steps that stand aside store tensors, each time step of a sweep has its own.
  int tensor_sets = 1;
  // The workspace holds the histories' slots, and from here on what those two plans need.
  std::int64_t body_offset = 0;
  std::int64_t workspace_bytes = 0;
  int threads = 1;
  double ns = 0;  // Of all its steps on one thread, roughly.

  const Iteration& iteration() const { return *iteration_of(*node); }
};

// `outer` is the plan that has the node, and `choice` what its schedule says of the results.
// `takes_over` says that a result may be bound to the memory of its own operand.
std::shared_ptr<const LoopPlan> plan_loop(const Node& node, const PlanData& outer,
                                          const PlanOptions& options, const GroupSchedule& choice,
                                          bool takes_over);

}  // namespace mullion::detail
