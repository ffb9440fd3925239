// Replaces each op that has an adaptation (windows/detail/adaptation.h), and chooses layouts.
//
// A tensor can have a twin with its channels last. An op that wants one reads and writes twins, and
// whatever reads its result follows it into that layout if it can. A move between the two is made
// only where the other one is asked for. So in
//
//   a = conv(x)    b = max(a, 0)    c = pool(b)    y = conv(c)
//
// x is turned and y is turned back, and a, b and c exist only as twins. Both moves are ordinary
// ones, which compose with their neighbours and run in their tiles.
//
// All this follows from the graph alone, so it is the same under every schedule.
#include <algorithm>
#include <string>
#include <utility>

#include "mullion/scheduler/adapt/turn.h"
#include "mullion/scheduler/passes/passes.h"
#include "mullion/windows/detail/adaptation.h"

namespace mullion::detail {
namespace {

const Adaptation* lowering_of(const Node& node) {
  const Adaptation* adaptation =
      kernel_of(node) != nullptr ? kernel_of(node)->adaptation.get() : nullptr;
  return adaptation != nullptr && adaptation->lower ? adaptation : nullptr;
}

class OpLowerer {
 public:
  explicit OpLowerer(Program& program)
      : program_(program), tensors_(program.graph.tensors), layouts_(tensors_.size()) {}

  void run() {
    for (const auto& node : std::exchange(program_.graph.nodes, {})) {
      const Adaptation* adaptation = lowering_of(*node);
      if (adaptation != nullptr && volume(tensors_[node->outputs[0]].shape) > 0) {
        lower(node, *adaptation);
      } else if (!follows_twin(*node) || !turn(node)) {
        for (const int input : node->inputs) as_given(input);
        program_.graph.nodes.push_back(node);
      }
    }
    for (const int output : program_.graph.outputs) as_given(output);
    for (int tensor = 0; tensor < std::ssize(layouts_); ++tensor) {
      if (!layouts_[tensor].is_made) stand_in(tensor);
    }
  }

 private:
  struct Layouts {
    int twin = -1;
    bool twin_first = false;  // The op writes the twin.
    bool is_made = true;      // Something writes the tensor itself.
  };

  // It has a name of its own, by which a schedule can list it.
  int add_tensor(int original, const std::string& suffix, const Type& type, const Shape& shape) {
    const int tensor = program_.add_twin(original);
    tensors_[tensor].name += "#" + suffix;
    tensors_[tensor].type = type;
    tensors_[tensor].shape = shape;
    program_.tensors[tensor].has_own_name = true;
    return tensor;
  }

  int add_turned_twin(int tensor) {
    const int twin = add_tensor(tensor, "channels_last", Type(tensors_[tensor].type),
                                with_channels_last(tensors_[tensor].shape));
    program_.tensors[twin].channels_last = true;
    return layouts_[tensor].twin = twin;
  }

  int as_given(int tensor) {
    if (std::exchange(layouts_[tensor].is_made, true)) return tensor;
    program_.graph.nodes.push_back(move_node("layout", returning_map(tensors_[tensor].shape),
                                             {layouts_[tensor].twin}, tensor));
    return tensor;
  }

  int turned_input(int tensor) {
    if (layouts_[tensor].twin >= 0) return layouts_[tensor].twin;
    const int twin = add_turned_twin(tensor);
    program_.graph.nodes.push_back(
        move_node("layout", turning_map(tensors_[tensor].shape), {tensor}, twin));
    return twin;
  }

  int turned_output(int tensor) {
    layouts_[tensor] = {.twin_first = true, .is_made = false};
    return add_turned_twin(tensor);
  }

  void stand_in(int tensor) {
    const int twin = layouts_[tensor].twin;
    TensorState& own = program_.tensors[tensor];
    TensorState& state = program_.tensors[twin];
    tensors_[twin].name = tensors_[tensor].name;
    state.stands_in = true;
    state.cut = std::exchange(own.cut, false);
    state.why_cut = std::exchange(own.why_cut, nullptr);
    state.choice = std::exchange(own.choice, nullptr);
  }

  int rank_of(int tensor) const { return tensors_[tensor].shape.rank(); }

  bool follows_twin(const Node& node) const {
    const int rank = rank_of(node.outputs[0]);
    const auto is_turned = [&](int t) { return layouts_[t].twin_first && rank_of(t) == rank; };
    const auto is_free = [&](int t) {
      return !program_.tensors[t].must_overwrite && !program_.tensors[t].view;
    };
    return std::any_of(node.inputs.begin(), node.inputs.end(), is_turned) &&
           std::all_of(node.outputs.begin(), node.outputs.end(), is_free);
  }

  // Returns whether it could.
  bool turn(const std::shared_ptr<const Node>& node) {
    if (!can_turn(*node, tensors_)) return turn_by_fields(node);
    Node made{.op = node->op, .body = turned_body(*node), .built_in = node->built_in};
    for (const int input : node->inputs) {
      const bool turns = rank_of(input) == rank_of(node->outputs[0]);
      made.inputs.push_back(turns ? turned_input(input) : as_given(input));
    }
    for (const int output : node->outputs) made.outputs.push_back(turned_output(output));
    if (kernel_of(made) != nullptr) made.parts = {node};
    program_.graph.nodes.push_back(std::make_shared<const Node>(std::move(made)));
    return true;
  }

  bool turn_by_fields(const std::shared_ptr<const Node>& node) {
    if (kernel_of(*node) == nullptr || node->inputs.size() != 1 || node->outputs.size() != 1)
      return false;
    const std::vector<int> inputs = {turned_input(node->inputs[0])};
    Graph graph;
    const auto result = apply_with_channels_last(*node, stand_ins(graph, inputs)[0]);
    if (result) splice(*result, inputs, turned_output(node->outputs[0]), node);
    return result.has_value();
  }

  void lower(const std::shared_ptr<const Node>& node, const Adaptation& adaptation) {
    std::vector<int> inputs;
    for (const int input : node->inputs) {
      const bool turns = adaptation.channels_last && inputs.empty();
      inputs.push_back(turns ? turned_input(input) : as_given(input));
    }
    Graph graph;
    const Value result = adaptation.lower(stand_ins(graph, inputs), program_.plan.target);
    const int output = node->outputs[0];
    splice(result, inputs, adaptation.channels_last ? turned_output(output) : output, node);
  }

  std::vector<Value> stand_ins(Graph& graph, std::span<const int> tensors) const {
    for (std::size_t k = 0; k < tensors.size(); ++k)
      graph.input(std::to_string(k), tensors_[tensors[k]].type, tensors_[tensors[k]].shape);
    return graph.inputs();
  }

  // Adds the nodes of the graph that ends in `result`, in place of `whole`. `ids` are its inputs.
  void splice(const Value& result, std::vector<int> ids, int output,
              const std::shared_ptr<const Node>& whole) {
    const GraphLists& graph = GraphAccess::lists(result);
    for (int id = static_cast<int>(ids.size()); id < std::ssize(graph.tensors); ++id) {
      const TensorInfo& tensor = graph.tensors[id];
      ids.push_back(
          id == GraphAccess::id(result)
              ? output
              : add_tensor(whole->outputs[0], std::to_string(id), tensor.type, tensor.shape));
    }
    for (const auto& node : graph.nodes) {
      Node made = *node;
      for (int& tensor : made.inputs) tensor = ids[tensor];
      for (int& tensor : made.outputs) tensor = ids[tensor];
      if (made.outputs[0] == output) made.parts = {whole};
      program_.graph.nodes.push_back(std::make_shared<const Node>(std::move(made)));
    }
  }

  Program& program_;
  std::vector<TensorInfo>& tensors_;
  std::vector<Layouts> layouts_;  // Of the tensors that were there before.
};

}  // namespace

void lower_ops(Program& program) {
  const std::vector<std::shared_ptr<const Node>>& nodes = program.graph.nodes;
  if (std::any_of(nodes.begin(), nodes.end(), [](const auto& node) { return lowering_of(*node); }))
    OpLowerer(program).run();
  read_remaining_groups(program);
}

}  // namespace mullion::detail
