// Finds the steps of a finished plan that are to blame for the size of its workspace.
#pragma once

#include <cstdint>
#include <vector>

#include "mullion/scheduler/run/plan_data.h"

namespace mullion::detail {

// Adds to a sorted list the results of the user's kernels that those steps compute, during which
// more than `limit` bytes are in use. Returns whether any was new.
bool add_tensors_at_peaks(const PlanData& plan, const GraphLists& users_graph, std::int64_t limit,
                          std::vector<int>& tensors);

}  // namespace mullion::detail
