// What the planner settles about an expression's loops before it knows their tiles.
#pragma once

#include "mullion/scheduler/passes/program.h"

namespace mullion::detail {

// Gives an expression's kernel its steps and its cost, for running over `window`.
void shape_kernel(const Program& program, Node& node, const Box& window);

// Whether an expression over this window gets generated code.
bool generates(const Program& program, const Box& window);

}  // namespace mullion::detail
