#include <algorithm>

#include "mullion/scheduler/passes/passes.h"
#include "mullion/windows/detail/compose.h"

namespace mullion::detail {
namespace {

// The graph's nodes with their moves composed, but not past a barred tensor.
class MoveComposer {
 public:
  MoveComposer(const Program& program, const std::vector<bool>& barred)
      : program_(program), barred_(barred), maps_(barred.size()), read_(barred.size()) {
    for (const auto& node : program.graph.nodes) {
      if (map_of(*node) == nullptr) continue;
      for (int k = 0; k < std::ssize(node->outputs); ++k) compose_output(*node, k);
    }
    // Backwards, so that moves which were composed away never become nodes.
    for (const int output : program.graph.outputs) read_[output] = true;
    std::for_each(program.graph.nodes.rbegin(), program.graph.nodes.rend(),
                  [&](const auto& node) { keep_if_read(node); });
    std::reverse(nodes_.begin(), nodes_.end());
  }

  bool is_composed_away(int tensor) const { return maps_[tensor] != nullptr && !read_[tensor]; }
  std::vector<std::shared_ptr<const Node>> nodes() && { return std::move(nodes_); }

 private:
  void compose_output(const Node& node, int output) {
    const int tensor = node.outputs[output];
    const bool is_view = program_.tensors[tensor].view;
    BoundMap bound = bind_map(std::get<Move>(node.body).maps[output],
                              program_.graph.tensors[tensor].shape, node.inputs);
    inners_.clear();
    for (const int source : bound.sources) {
      inners_.push_back(barred_[source] && !is_view ? nullptr : maps_[source].get());
    }
    const bool wanted = program_.at_least(Strategy::aliased) || is_view;
    if (wanted && std::any_of(inners_.begin(), inners_.end(), std::identity())) {
      if (auto composed = compose(bound, inners_)) bound = std::move(*composed);
    }
    maps_[tensor] = std::make_unique<BoundMap>(std::move(bound));
  }

  void keep_if_read(const std::shared_ptr<const Node>& node) {
    for (auto output = node->outputs.rbegin(); output != node->outputs.rend(); ++output) {
      if (!read_[*output]) continue;
      BoundMap* bound = maps_[*output].get();
      if (bound == nullptr) return keep(node);
      keep(move_node(node->op, std::move(bound->map), std::move(bound->sources), *output));
    }
  }

  void keep(std::shared_ptr<const Node> node) {
    for (const int input : node->inputs) read_[input] = true;
    nodes_.push_back(std::move(node));
  }

  const Program& program_;
  const std::vector<bool>& barred_;
  std::vector<std::unique_ptr<BoundMap>> maps_;
  std::vector<bool> read_;
  std::vector<const BoundMap*> inners_;
  std::vector<std::shared_ptr<const Node>> nodes_;
};

}  // namespace

// A tensor that the schedule stores bars composition only if it would vanish otherwise. So listing
// one that was stored anyway changes nothing.
void compose_moves(Program& program) {
  std::vector<bool> barred(program.graph.tensors.size());
  MoveComposer freely(program, barred);
  for (int tensor = 0; tensor < std::ssize(barred); ++tensor) {
    barred[tensor] = program.tensors[tensor].cut && freely.is_composed_away(tensor);
  }
  const bool any = std::find(barred.begin(), barred.end(), true) != barred.end();
  program.graph.nodes = any ? MoveComposer(program, barred).nodes() : std::move(freely).nodes();
}

}  // namespace mullion::detail
