#include "mullion/scheduler/passes/passes.h"

namespace mullion::detail {
namespace {

std::shared_ptr<const Node> copy_node(const Program& program, int from, int to) {
  return move_node("copy", identity_map(program.graph.tensors[to].shape), {from}, to);
}

// Whether memory with the output's promised layout can be viewed as the map's domain.
bool takes_domain(const Program& program, int output, const IndexMap& map) {
  const Shape& shape = program.graph.tensors[output].shape;
  if (map.domain == shape || volume(shape) == 0) return true;
  Root root;
  root.box = box_of(shape);
  root.layout = program.tensors[output].layout;
  return reshaped(whole_root(0, root), box_of(map.domain), root).has_value();
}

// Why a node cannot give its result in the result's own memory, if it cannot.
const char* needs_detour(const Program& program, const Node& node) {
  const TensorState& state = program.tensors[node.outputs[0]];
  if (std::holds_alternative<DynamicSlice>(node.body)) {
    if (state.output) return "an output needs memory of its own";
    if (!program.at_least(Strategy::aliased)) return "the stepwise schedule stores every tensor";
    if (state.cut) return "the schedule stores it";
  }
  const IndexMap* map = map_of(node);
  if (map != nullptr && state.output && !state.view &&
      !takes_domain(program, node.outputs[0], *map)) {
    return "a reshape needs dense strides, and the output is not promised to have them";
  }
  return nullptr;
}

}  // namespace

void separate_outputs(Program& program) {
  GraphLists& graph = program.graph;
  std::vector<std::shared_ptr<const Node>> nodes;
  for (auto& node : graph.nodes) {
    const char* reason = needs_detour(program, *node);
    if (reason == nullptr) {
      nodes.push_back(std::move(node));
      continue;
    }
    const int output = node->outputs[0];
    Node first = *node;
    const int detour = first.outputs[0] = program.add_twin(output);
    nodes.push_back(std::make_shared<const Node>(std::move(first)));
    nodes.push_back(copy_node(program, detour, output));
    program.tensors[output].reason = reason;
  }
  for (int& output : graph.outputs) {
    if (graph.tensors[output].producer >= 0) continue;
    const int source = std::exchange(output, program.add_twin(output));
    TensorState& state = program.tensors[source];
    program.tensors[output] = {.output = std::exchange(state.output, false),
                               .view = std::exchange(state.view, false),
                               .layout = state.layout,
                               .original = source};
    nodes.push_back(copy_node(program, source, output));
  }
  graph.nodes = std::move(nodes);
}

}  // namespace mullion::detail
