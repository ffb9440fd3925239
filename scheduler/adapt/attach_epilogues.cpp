// Makes one kernel of a kernel that takes an epilogue and the expression that alone reads its
// result. The inliner has already made one expression of an activation, a scale and a residual sum.
// It then works in place on sums that are still in the nearest cache, and their tensor needs no
// room.
#include <algorithm>
#include <utility>

#include "mullion/scheduler/passes/loop_shapes.h"
#include "mullion/scheduler/passes/passes.h"
#include "mullion/windows/detail/adaptation.h"

namespace mullion::detail {
namespace {

// Whether it can be called on any part of the kernel's tiles.
bool suits_tiles(const Compute& expression, const Compute& kernel) {
  for (int d = 0; d < kernel.domain.rank(); ++d) {
    const std::int64_t step = expression.step[d];
    if (step != 1 && !(kernel.unsplit[d] && step == kernel.domain[d])) return false;
  }
  return views_of(*expression.expression).empty() &&
         std::ssize(expression.reads) <= most_epilogue_inputs;
}

bool can_follow(const Program& program, const Node& reader, int input) {
  const int tensor = reader.inputs[input];
  const TensorInfo& info = program.graph.tensors[tensor];
  const TensorState& state = program.tensors[tensor];
  if (info.producer < 0 || state.output || state.cut || state.must_overwrite ||
      program.readers(tensor).size() != 1) {
    return false;
  }
  const Node& producer = program.node(info.producer);
  const Compute* kernel = kernel_of(producer);
  const Compute& expression = *kernel_of(reader);
  const int result = reader.outputs[0];
  return kernel != nullptr && kernel->adaptation != nullptr && kernel->adaptation->with_epilogue &&
         program.graph.tensors[result].type == info.type &&
         !program.tensors[result].must_overwrite &&
         is_identity(expression.reads[input], info.shape, expression.domain) &&
         window_of(program, reader) == window_of(program, producer) &&
         suits_tiles(expression, *kernel);
}

std::shared_ptr<const Node> with_epilogue(const Program& program, int index, int own) {
  const Node& reader = program.node(index);
  const auto& first = program.graph.nodes[program.graph.tensors[reader.inputs[own]].producer];
  Node both = *first;
  auto& compute = std::get<Compute>(both.body);
  Compute epilogue = *kernel_of(reader);
  for (int k = 0; k < std::ssize(reader.inputs); ++k) {
    if (k == own) continue;
    both.inputs.push_back(reader.inputs[k]);
    compute.reads.push_back(epilogue.reads[k]);
  }
  both.outputs = reader.outputs;
  both.parts = {first};
  const std::vector<std::shared_ptr<const Node>> own_parts = {program.graph.nodes[index]};
  for (const auto& part : reader.parts.empty() ? own_parts : reader.parts)
    both.parts.push_back(part);

  const Box& window = window_of(program, reader);
  implement(epilogue, window,
            {.set = program.plan.target.instruction_set, .generate = generates(program, window)},
            program.graph.tensors[reader.outputs[0]].name);
  compute.kernel.options.cost += epilogue.kernel.options.cost;
  compute.kernel.run = compute.adaptation->with_epilogue(std::move(epilogue), own);
  compute.adaptation =
      std::make_shared<const Adaptation>(Adaptation{.streamed = compute.adaptation->streamed});
  return std::make_shared<const Node>(std::move(both));
}

}  // namespace

void attach_epilogues(Program& program) {
  if (!program.at_least(Strategy::fused)) return;
  bool any = false;
  for (int index = 0; index < std::ssize(program.graph.nodes); ++index) {
    const Node& node = program.node(index);
    if (!is_expression(node) || node.outputs.size() != 1) continue;
    for (int input = 0; input < std::ssize(node.inputs); ++input) {
      if (!can_follow(program, node, input)) continue;
      program.graph.nodes[index] = with_epilogue(program, index, input);
      any = true;
      break;
    }
  }
  if (any) prune(program);  // Which drops the kernels as they were.
}

}  // namespace mullion::detail
