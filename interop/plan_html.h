// A plan as one self-contained web page: the graph with its fused groups and remaining copies, each
// tensor's padding, valid and required regions, and the workspace over time. It holds no script.
#pragma once

#include <string>
#include <string_view>

#include "mullion/scheduler/plan.h"

namespace mullion {

// The plan must be one of this graph.
std::string plan_html(const Graph& graph, const Plan& plan, std::string_view title = "Plan");

}  // namespace mullion
