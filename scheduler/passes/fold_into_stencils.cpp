#include <memory>
#include <utility>

#include "mullion/kernels/detail/join.h"
#include "mullion/scheduler/passes/passes.h"

namespace mullion::detail {
namespace {

// Whether an op makes the tensor for one reader, and the caller asked nothing of it.
bool may_vanish(const Program& program, int tensor) {
  const TensorState& state = program.tensors[tensor];
  return program.graph.tensors[tensor].producer >= 0 && program.readers(tensor).size() == 1 &&
         !state.output && !state.cut && !state.must_overwrite;
}

// Replaces each kernel that `join` can merge with the producer of its input.
void fold_producers(Program& program, decltype(join_product) join) {
  GraphLists& graph = program.graph;
  bool changed = false;
  for (std::shared_ptr<const Node>& node : graph.nodes) {
    if (node->inputs.size() != 1 || !may_vanish(program, node->inputs[0])) continue;
    const Node& producer = program.node(graph.tensors[node->inputs[0]].producer);
    if (auto joined = join(producer, *node, graph.tensors)) {
      node = std::make_shared<const Node>(std::move(*joined));
      changed = true;
    }
  }
  if (changed) prune(program);
}

}  // namespace

void fold_into_stencils(Program& program) {
  // The producer's operands get a wider border than their padding, if they have any, was made for.
  if (!program.at_least(Strategy::fused) || !program.plan.allow_staging) return;
  fold_producers(program, join_lines);
  fold_producers(program, join_product);
}

}  // namespace mullion::detail
