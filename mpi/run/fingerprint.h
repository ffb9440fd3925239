// Short texts that ranks compare, to be sure that they mean the same.
#pragma once

#include <string>

#include "mullion/scheduler/ranks/rank_plan.h"

namespace mullion::detail {

// Of its tensors, constants, ops and fields. Of a user's kernel, it has only the name.
std::string fingerprint_of(const Graph& graph);
// Of all that decides its messages.
std::string fingerprint_of(const RankPlan& plan);

}  // namespace mullion::detail
