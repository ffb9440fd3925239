#include <algorithm>

#include "mullion/scheduler/passes/passes.h"
#include "mullion/windows/detail/compose.h"

namespace mullion::detail {
namespace {

class MoveComposer {
 public:
  explicit MoveComposer(const Program& program)
      : program_(program), maps_(program.graph.tensors.size()) {}

  void add(const Node& node, int output) {
    const int tensor = node.outputs[output];
    BoundMap bound = bind_map(std::get<Move>(node.body).maps[output],
                              program_.graph.tensors[tensor].shape, node.inputs);
    inners_.clear();
    for (const int source : bound.sources) {
      const TensorState& state = program_.tensors[source];
      inners_.push_back(state.cut && !state.output ? nullptr : maps_[source].get());
    }
    const bool wanted = program_.at_least(Strategy::aliased) || program_.tensors[tensor].view;
    if (wanted && std::any_of(inners_.begin(), inners_.end(), std::identity())) {
      if (auto composed = compose(bound, inners_)) bound = std::move(*composed);
    }
    maps_[tensor] = std::make_unique<BoundMap>(std::move(bound));
  }

  BoundMap* map(int tensor) { return maps_[tensor].get(); }

 private:
  const Program& program_;
  std::vector<std::unique_ptr<BoundMap>> maps_;
  std::vector<const BoundMap*> inners_;
};

}  // namespace

void compose_moves(Program& program) {
  MoveComposer composer(program);
  for (const auto& node : program.graph.nodes) {
    if (map_of(*node) == nullptr) continue;
    for (int k = 0; k < std::ssize(node->outputs); ++k) composer.add(*node, k);
  }

  // Backwards, so that moves which were composed away never become nodes.
  std::vector<bool> read(program.graph.tensors.size());
  for (const int output : program.graph.outputs) read[output] = true;
  std::vector<std::shared_ptr<const Node>> nodes;
  const auto keep = [&](std::shared_ptr<const Node> node) {
    for (const int input : node->inputs) read[input] = true;
    nodes.push_back(std::move(node));
  };
  for (auto it = program.graph.nodes.rbegin(); it != program.graph.nodes.rend(); ++it) {
    const Node& node = **it;
    for (auto output = node.outputs.rbegin(); output != node.outputs.rend(); ++output) {
      if (!read[*output]) continue;
      BoundMap* bound = composer.map(*output);
      if (bound == nullptr) {
        keep(*it);
        break;
      }
      keep(move_node(node.op, std::move(bound->map), std::move(bound->sources), *output));
    }
  }
  program.graph.nodes.assign(std::move_iterator(nodes.rbegin()), std::move_iterator(nodes.rend()));
}

}  // namespace mullion::detail
