#include <algorithm>
#include <numeric>

#include "mullion/scheduler/passes/passes.h"

namespace mullion::detail {
namespace {

// A reshape is written as a box of its domain, and an update as a whole. Widens the demand to that.
void widen_to_what_is_written(const Node& node, const Shape& shape, Box& demand) {
  if (std::holds_alternative<DynamicUpdate>(node.body)) demand = box_of(shape);
  const IndexMap* map = map_of(node);
  if (map == nullptr || map->domain == shape) return;
  for (int round = 0; round < 3; ++round) {
    const Box window = reshape_box(demand, shape, map->domain);
    if (volume(window) == volume(demand)) return;
    demand = reshape_box(window, map->domain, shape);
  }
  demand = box_of(shape);
}

// A loop keeps its state in its results, so it needs them whole, even those that nothing reads.
void demand_all_results(Program& program, const Node& node) {
  for (const int output : node.outputs) {
    const Box box = box_of(program.graph.tensors[output].shape);
    if (!is_empty(box)) program.demand[output] = box;
  }
}

Box find_window(const Program& program, const Node& node) {
  if (kernel_of(node) != nullptr) return *execution_box(node, program.demand);
  const Shape& shape = program.graph.tensors[node.outputs[0]].shape;
  const IndexMap* map = map_of(node);
  const Box& demand = *program.demand[node.outputs[0]];
  return map == nullptr || map->domain == shape ? demand : reshape_box(demand, shape, map->domain);
}

// The same move without the products and sources that `window` does not read, if there are any.
std::shared_ptr<const Node> trimmed(const Node& node, const Box& window) {
  const IndexMap& map = *map_of(node);
  const auto unread = [&](const Product& product) { return !source_box(product, window); };
  if (std::none_of(map.products.begin(), map.products.end(), unread)) return nullptr;
  IndexMap kept = map;
  std::erase_if(kept.products, unread);
  std::vector<int> positions(node.inputs.size(), -1);
  std::vector<int> inputs;
  for (Product& product : kept.products) {
    if (product.source == Product::fill) continue;
    int& position = positions[product.source];
    if (position < 0) {
      position = static_cast<int>(inputs.size());
      inputs.push_back(node.inputs[product.source]);
    }
    product.source = position;
  }
  return move_node(node.op, std::move(kept), std::move(inputs), node.outputs[0]);
}

void index_uses(Program& program) {
  GraphLists& graph = program.graph;
  // A kernel may outlive the producer of an input of which it needs nothing.
  for (TensorInfo& tensor : graph.tensors) tensor.producer = -1;
  std::vector<int>& starts = program.use_starts;
  starts.assign(graph.tensors.size() + 1, 0);
  for (const auto& node : graph.nodes) {
    for (const int input : node->inputs) ++starts[input];
  }
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  program.uses.resize(starts.back());
  for (int index = static_cast<int>(graph.nodes.size()) - 1; index >= 0; --index) {
    const Node& node = program.node(index);
    for (int k = 0; k < std::ssize(node.inputs); ++k) {
      program.uses[--starts[node.inputs[k]]] = {index, k};
    }
    for (const int output : node.outputs) graph.tensors[output].producer = index;
  }
}

}  // namespace

void prune(Program& program) { prune(program, nullptr); }

void prune(Program& program, const std::function<void(std::shared_ptr<const Node>&)>& edit) {
  GraphLists& graph = program.graph;
  std::vector<Demand>& demand = program.demand;
  demand.assign(graph.tensors.size(), std::nullopt);
  program.windows.resize(graph.tensors.size());
  for (const int output : graph.outputs) {
    const Box box = box_of(graph.tensors[output].shape);
    if (!is_empty(box)) demand[output] = box;
  }
  for (auto it = graph.nodes.rbegin(); it != graph.nodes.rend(); ++it) {
    std::shared_ptr<const Node>& node = *it;
    if (std::none_of(node->outputs.begin(), node->outputs.end(),
                     [&](int output) { return demand[output].has_value(); })) {
      node = nullptr;
      continue;
    }
    if (edit) edit(node);
    if (kernel_of(*node) == nullptr) {
      const int output = node->outputs[0];
      widen_to_what_is_written(*node, graph.tensors[output].shape, *demand[output]);
    }
    if (iteration_of(*node) != nullptr) demand_all_results(program, *node);
    const Box window = find_window(program, *node);
    for (const int output : node->outputs) program.windows[output] = window;
    if (map_of(*node) != nullptr) {
      if (auto smaller = trimmed(*node, window)) node = std::move(smaller);
    }
    add_demand(*node, graph.tensors, demand);
  }
  std::erase(graph.nodes, nullptr);
  index_uses(program);
}

}  // namespace mullion::detail
