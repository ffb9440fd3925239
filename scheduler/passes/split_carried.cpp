// Carried ops (windows/detail/carry.h) become their parts under every schedule, since the parts
// define their bits.
#include <algorithm>
#include <utility>

#include "mullion/scheduler/passes/passes.h"
#include "mullion/windows/detail/carry.h"

namespace mullion::detail {
namespace {

const Carry* carry_of(const Node& node) {
  return kernel_of(node) != nullptr ? kernel_of(node)->carry.get() : nullptr;
}

// All the work of a reduction is in its first part, so that is what a schedule's entry for its
// result is about. The second is a step of its own, or each tile of its readers would repeat it.
void pass_on_choices(Program& program, const Node& node, std::span<const int> partials) {
  const GroupSchedule* choice = nullptr;
  for (const int output : node.outputs) {
    TensorState& state = program.tensors[output];
    if (state.choice != nullptr) choice = std::exchange(state.choice, nullptr);
    state.cut = state.carried = true;
  }
  for (const int partial : partials) {
    program.tensors[partial].choice = choice;
    program.tensors[partial].carried = true;
  }
}

void add_parts(Program& program, const Node& node,
               std::vector<std::shared_ptr<const Node>>& nodes) {
  const Carry& carry = *carry_of(node);
  std::vector<int> tensors = node.inputs;
  tensors.insert(tensors.end(), node.outputs.begin(), node.outputs.end());
  for (const TensorInfo& partial : carry.partials) {
    const int twin = tensors.emplace_back(program.add_twin(node.outputs.back()));
    program.graph.tensors[twin].type = partial.type;
    program.graph.tensors[twin].shape = partial.shape;
    program.tensors[twin].cut = true;
  }
  // The last part of a reduction reads nothing but the partial results.
  if (!carry.partials.empty() && carry.parts.back().inputs == carry.parts[0].outputs) {
    pass_on_choices(program, node, std::span(tensors).last(carry.partials.size()));
  }
  for (const Carry::Part& part : carry.parts) {
    Node made{.op = node.op, .body = part.compute, .built_in = node.built_in};
    for (const int input : part.inputs) made.inputs.push_back(tensors[input]);
    for (const int output : part.outputs) made.outputs.push_back(tensors[output]);
    nodes.push_back(std::make_shared<const Node>(std::move(made)));
  }
}

}  // namespace

void split_carried(Program& program) {
  std::vector<std::shared_ptr<const Node>>& nodes = program.graph.nodes;
  if (std::none_of(nodes.begin(), nodes.end(), [](const auto& node) { return carry_of(*node); }))
    return;
  for (auto& node : std::exchange(nodes, {})) {
    if (carry_of(*node) != nullptr) {
      add_parts(program, *node, nodes);
    } else {
      nodes.push_back(std::move(node));
    }
  }
}

bool drops_axis(const Node& node) {
  const Compute* compute = kernel_of(node);
  if (compute == nullptr) return false;
  const PerAxis<Axis>& written = compute->writes[0].axes;
  for (int axis = 0; axis < compute->domain.rank(); ++axis) {
    const auto follows = [&](const Axis& a) { return a.domain_axis == axis && a.divisor == 1; };
    if (compute->domain[axis] > 1 && std::none_of(written.begin(), written.end(), follows))
      return true;
  }
  return false;
}

// A group stores only what has the group's own domain. Were such a reduction to join its readers,
// whose domain is its result's, its operand would have to be stored.
void end_groups_at_reductions(Program& program) {
  std::vector<int> results;
  for (const auto& node : program.graph.nodes) {
    bool stores = false;
    bool only_reduced = kernel_of(*node) != nullptr;
    results.clear();
    for (const int output : node->outputs) {
      stores = stores || program.tensors[output].output;
      for (const Use use : program.readers(output)) {
        only_reduced = only_reduced && drops_axis(program.node(use.node));
        results.push_back(program.node(use.node).outputs[0]);
      }
    }
    if (!stores || !only_reduced) continue;
    for (const int result : results) program.tensors[result].cut = true;
  }
}

}  // namespace mullion::detail
