// What a plan allows, but its user may not have meant.
#pragma once

#include <string>
#include <vector>

#include "mullion/scheduler/run/plan_data.h"

namespace mullion::detail {

// For `Plan::warnings`. The plan's graph must still be the user's, with its validity, demand and
// padding known. Throws if an output is valid nowhere and the options do not allow that.
std::vector<std::string> find_warnings(const PlanData& plan, const PlanOptions& options);

}  // namespace mullion::detail
