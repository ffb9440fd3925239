// The schedules that are one change away from a plan's.
#pragma once

#include <string>
#include <vector>

#include "mullion/scheduler/plan.h"

namespace mullion::detail {

// Changes to the group that ends in `tensor`, the likeliest to pay first. The planner may refuse
// or overrule some of them.
std::vector<Schedule> neighbours(const Plan& plan, const std::string& tensor);

}  // namespace mullion::detail
