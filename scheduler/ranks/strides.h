// A stride is the steps of a loop that one exchange serves. A longer one sends fewer messages and
// makes fewer passes over memory, but computes wider halos twice.
#pragma once

#include <functional>
#include <vector>

#include "mullion/scheduler/ranks/rank_plan.h"

namespace mullion::detail {

// Gives the loop its strides, and says whether it is swept. `alone` is its plan for one process.
// `asked` is the user's longest stride, or 0. `plan_steps` plans a stride of the loop as it is
// then.
void choose_strides(LoopPhase& loop, const RankPlan& outer, const LoopPlan& alone, int asked,
                    const std::function<RankPlan(int)>& plan_steps);

// The states that a stride of so many steps need not write.
std::vector<int> states_left_alone(const LoopPhase& loop, int steps);

}  // namespace mullion::detail
