// The way from a Plan to its data, and the plans that the engine makes for its own use.
#pragma once

#include <memory>
#include <utility>

#include "mullion/scheduler/plan.h"
#include "mullion/scheduler/run/plan_data.h"

namespace mullion::detail {

struct PlanAccess {
  static Plan make(std::shared_ptr<const PlanData> data) { return Plan(std::move(data)); }
  static const PlanData& data(const Plan& plan) { return *plan.data_; }
  // Throws if the tensor is not of the plan's graph.
  static int find(const Plan& plan, const TensorRef& tensor);
};

// The plan with which boxes of the same graph are computed, which is made on first use. Any box of
// its stored tensors can be anywhere in memory: none is a view or a slot of another, or overwrites
// one, and every move is tiled as a kernel is.
const PlanData& plan_for_parts(const Plan& plan);
// A new one. Unless it `keeps_loops`, it unrolls those that are short.
std::shared_ptr<const PlanData> plan_for_parts(const GraphLists& graph, PlanOptions options,
                                               bool keeps_loops);
// A plan with `only_tiles`, for the body of a loop.
Plan plan_for_sweeps(const Graph& graph, const PlanOptions& options);

}  // namespace mullion::detail
