#include <algorithm>

#include "mullion/scheduler/passes/passes.h"

namespace mullion::detail {
namespace {

bool is_shared_border(const Program& program, const Node& node) {
  if (map_of(node) == nullptr) return false;
  const int tensor = node.outputs[0];
  const TensorState& state = program.tensors[tensor];
  const auto readers = program.readers(tensor);
  return !state.output && !state.cut && readers.size() > 1 &&
         readers.front().node != readers.back().node &&
         map_of(node)->domain == program.graph.tensors[tensor].shape &&
         std::all_of(readers.begin(), readers.end(),
                     [&](Use use) { return runs_in_tiles(program.node(use.node)); }) &&
         is_border(node, window_of(program, node));
}

}  // namespace

void share_borders(Program& program) {
  if (!program.at_least(Strategy::aliased)) return;
  GraphLists& graph = program.graph;
  std::vector<bool> shared(graph.tensors.size());
  for (const auto& node : graph.nodes) shared[node->outputs[0]] = is_shared_border(program, *node);
  if (std::none_of(shared.begin(), shared.end(), std::identity())) return;

  std::vector<std::shared_ptr<const Node>> nodes;
  for (const auto& node : graph.nodes) {
    std::shared_ptr<Node> reader;
    for (const int input : node->inputs) {
      if (!shared[input]) continue;
      if (reader == nullptr) reader = std::make_shared<Node>(*node);
      const Node& pad = program.node(graph.tensors[input].producer);
      const int twin = program.add_twin(input);
      nodes.push_back(move_node(pad.op, *map_of(pad), pad.inputs, twin));
      std::replace(reader->inputs.begin(), reader->inputs.end(), input, twin);
    }
    nodes.push_back(reader != nullptr ? reader : node);
  }
  graph.nodes = std::move(nodes);
  prune(program);
}

}  // namespace mullion::detail
