#include <algorithm>

#include "mullion/scheduler/passes/passes.h"
#include "mullion/scheduler/report/warnings.h"

namespace mullion::detail {
namespace {

// The least alignment of a tensor that satisfies both.
Alignment stricter(Alignment a, Alignment b, int rank) {
  if (a.bytes == 0 || b.bytes == 0) return a.bytes == 0 ? b : a;
  return {std::max(a.bytes, b.bytes), a.row_start(rank) > b.row_start(rank) ? a.axis : b.axis};
}

}  // namespace

void propagate(Program& program) {
  PlanData& plan = program.plan;
  plan.valid = propagate_validity(plan.graph);
  plan.required = propagate_demand(plan.graph);
  plan.reach = propagate_padding(plan.graph, plan.required);
  plan.alignments.resize(plan.graph.tensors.size());
  for (const auto& node : plan.graph.nodes) {
    const Compute* compute = kernel_of(*node);
    if (compute == nullptr || compute->kernel.options.alignment == 0) continue;
    for (const auto* tensors : {&node->inputs, &node->outputs}) {
      for (const int tensor : *tensors) {
        plan.alignments[tensor] = stricter(plan.alignments[tensor], alignment_of(*compute),
                                           plan.graph.tensors[tensor].shape.rank());
      }
    }
  }
  plan.warnings = find_warnings(plan, program.options);
}

}  // namespace mullion::detail
