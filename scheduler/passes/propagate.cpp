#include <algorithm>

#include "mullion/scheduler/passes/passes.h"

namespace mullion::detail {

void propagate(Program& program) {
  PlanData& plan = program.plan;
  plan.valid = propagate_validity(plan.graph);
  plan.required = propagate_demand(plan.graph);
  plan.reach = propagate_padding(plan.graph, plan.required);
  plan.alignments.resize(plan.graph.tensors.size());
  for (const auto& node : plan.graph.nodes) {
    const Compute* compute = kernel_of(*node);
    if (compute == nullptr) continue;
    for (const auto* tensors : {&node->inputs, &node->outputs}) {
      for (const int tensor : *tensors) {
        plan.alignments[tensor] =
            std::max(plan.alignments[tensor], compute->kernel.options.alignment);
      }
    }
  }
}

}  // namespace mullion::detail
