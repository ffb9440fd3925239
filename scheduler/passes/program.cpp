#include "mullion/scheduler/passes/program.h"

#include <algorithm>
#include <utility>

#include "mullion/scheduler/model/move_loops.h"

namespace mullion::detail {

int Program::add_twin(int tensor) {
  const TensorInfo& info = graph.tensors[tensor];
  TensorInfo twin;
  twin.name = info.name;
  twin.type = info.type;
  twin.shape = info.shape;
  graph.tensors.push_back(std::move(twin));
  tensors.push_back({.original = original(tensor), .channels_last = tensors[tensor].channels_last});
  return static_cast<int>(tensors.size()) - 1;
}

Root& Program::add_root(int tensor, Root::Kind kind) {
  const int index = static_cast<int>(plan.roots.size());
  Root& root = plan.roots.emplace_back();
  root.kind = kind;
  root.tensor = tensor;
  root.owner = root.home = index;
  const bool computed = kind == Root::Kind::workspace || kind == Root::Kind::offset;
  root.box = computed ? *demand[tensor] : box_of(graph.tensors[tensor].shape);
  if (kind == Root::Kind::input || kind == Root::Kind::output) root.layout = tensors[tensor].layout;
  place(tensor, whole_root(index, root));
  return root;
}

void Program::place(int tensor, const Placement& placement) {
  tensors[tensor].placement = static_cast<int>(placements.size());
  tensors[tensor].stored = true;
  placements.push_back(placement);
}

std::shared_ptr<const Node> move_node(std::string op, IndexMap map, std::vector<int> inputs,
                                      int output) {
  Move move;
  move.maps.push_back(std::move(map));
  return std::make_shared<const Node>(
      Node{std::move(op), std::nullopt, std::move(inputs), {output}, std::move(move)});
}

double index_ns(const Program& program, const Node& node) {
  const Compute* compute = kernel_of(node);
  const Costs& costs = program.plan.target.costs;
  if (compute == nullptr) {
    const Box& window = window_of(program, node);
    const MoveLoops loops = move_loops(node, window, program.graph.tensors, costs);
    const bool is_view =
        loops.keeps_rows && (single_piece(*map_of(node), window) || is_border(node, window));
    return is_view ? 0 : loops.ns;
  }
  if (compute->kernel.options.cost > 0) return compute->kernel.options.cost;
  double elements = 1;
  for (const Access& read : compute->reads) {
    double window = 1;
    for (const Axis& axis : read.axes) window *= static_cast<double>(axis.size);
    elements += window;
  }
  return costs.window_element * elements;
}

bool is_border(const Node& node, const Box& window) {
  if (node.inputs.size() != 1) return false;
  const std::vector<Product>& products = map_of(node)->products;
  std::optional<Box> read;
  std::int64_t largest = 0;
  for (const Product& product : products) {
    const auto box = product.source == Product::fill ? std::nullopt : source_box(product, window);
    if (!box) continue;
    read = read ? hull(*read, *box) : *box;
    if (const auto piece = main_piece(product, window)) {
      largest = std::max(largest, volume(piece->box));
    }
  }
  return read && largest == volume(*read) && largest < volume(window);
}

bool is_worth_gathering(const Program& program, const Node& move) {
  const Target& target = program.plan.target;
  const auto readers = program.readers(move.outputs[0]);
  const auto is_large = [&](int source) {
    return program.demanded_bytes(source) > target.caches.l1;
  };
  return program.at_least(Strategy::fused) && is_large(move.outputs[0]) &&
         std::any_of(move.inputs.begin(), move.inputs.end(), is_large) &&
         std::any_of(readers.begin(), readers.end(),
                     [&](Use use) { return is_expression(program.node(use.node)); }) &&
         !move_loops(move, window_of(program, move), program.graph.tensors, target.costs)
              .keeps_rows;
}

bool is_one_of_many_columns(const Program& program, const Node& move) {
  constexpr std::size_t many = 4;
  const Target& target = program.plan.target;
  if (!program.at_least(Strategy::automatic) || move.inputs.size() != 1 ||
      program.demanded_bytes(move.inputs[0]) <= target.caches.l2)
    return false;
  const auto readers = program.readers(move.inputs[0]);
  const auto is_column = [&](const Node& node) {
    return map_of(node) != nullptr &&
           program.demanded_bytes(node.outputs[0]) <=
               program.demanded_bytes(move.inputs[0]) / std::int64_t{many} &&
           move_loops(node, window_of(program, node), program.graph.tensors, target.costs).gathers;
  };
  // The parts of a split follow each other, so its first few readers tell.
  const auto first = readers.first(std::min(readers.size(), 4 * many));
  return readers.size() >= many && is_column(move) &&
         std::cmp_greater_equal(
             std::count_if(first.begin(), first.end(),
                           [&](Use use) { return is_column(program.node(use.node)); }),
             many);
}

const GroupSchedule& choice_for(const Program& program, const Group& group) {
  static const GroupSchedule open;
  if (program.options.schedule.groups.empty()) return open;
  for (auto node = group.nodes.rbegin(); node != group.nodes.rend(); ++node) {
    for (const int output : program.node(*node).outputs) {
      if (const GroupSchedule* choice = program.tensors[output].choice) return *choice;
    }
  }
  return open;
}

}  // namespace mullion::detail
