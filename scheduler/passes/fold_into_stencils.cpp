#include <memory>
#include <utility>

#include "mullion/kernels/detail/join.h"
#include "mullion/scheduler/passes/passes.h"

namespace mullion::detail {
namespace {

// Whether an op makes the tensor for one reader, and the caller asked nothing of it.
bool may_vanish(const Program& program, int tensor) {
  const TensorState& state = program.tensors[tensor];
  return program.demand[tensor] && program.graph.tensors[tensor].producer >= 0 &&
         program.readers(tensor).size() == 1 && !state.output && !state.cut &&
         !state.must_overwrite;
}

// Replaces each kernel that `join` can merge with the producer of one of its inputs.
void fold_producers(Program& program, decltype(join_product) join) {
  GraphLists& graph = program.graph;
  bool changed = false;
  for (std::shared_ptr<const Node>& node : graph.nodes) {
    if (kernel_of(*node) == nullptr || program.tensors[node->outputs[0]].must_overwrite) continue;
    for (const int input : node->inputs) {
      if (!may_vanish(program, input)) continue;
      auto joined = join(program.node(graph.tensors[input].producer), *node, graph.tensors);
      if (!joined) continue;
      node = std::make_shared<const Node>(std::move(*joined));
      changed = true;
      break;
    }
  }
  if (changed) prune(program);
}

}  // namespace

void fold_into_stencils(Program& program) {
  // The producer's operands get a wider border than their padding, if they have any, was made for.
  if (!program.at_least(Strategy::fused) || !program.plan.allow_staging) return;
  for (auto* join : {join_lines, join_product, join_finish}) fold_producers(program, join);
}

}  // namespace mullion::detail
