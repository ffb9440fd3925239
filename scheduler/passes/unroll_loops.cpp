// A loop needs all of its operands, whatever is asked of its results. Its steps, written out, have
// exact windows: after k steps of a 3-point stencil, a box depends on k more elements on each side.
// So a plan for parts unrolls the loops that have a fixed count, while that adds few enough ops.
#include <string>
#include <utility>

#include "mullion/core/detail/text.h"
#include "mullion/scheduler/passes/passes.h"

namespace mullion::detail {
namespace {

constexpr std::int64_t most_unrolled_ops = 1024;  // For all the loops of a graph.

class LoopUnroller {
 public:
  explicit LoopUnroller(Program& program) : program_(program) {}

  void add(std::shared_ptr<const Node> node) {
    const Iteration* loop = iteration_of(*node);
    if (loop == nullptr || !loop->count || loop->tests() ||
        *loop->count > ops_left_ / (std::ssize(loop->body.nodes) + loop->states())) {
      return program_.graph.nodes.push_back(std::move(node));
    }
    ops_left_ -= *loop->count * (std::ssize(loop->body.nodes) + loop->states());
    add_steps(*node, unrolled(*loop, static_cast<int>(*loop->count)));
  }

 private:
  void add_steps(const Node& loop, const Graph& graph) {
    const GraphLists& steps = GraphAccess::lists(graph);
    std::vector<int> ids(steps.tensors.size(), -1);
    for (std::size_t k = 0; k < steps.inputs.size(); ++k) ids[steps.inputs[k]] = loop.inputs[k];
    for (std::size_t k = 0; k < steps.outputs.size(); ++k) ids[steps.outputs[k]] = loop.outputs[k];
    for (std::size_t id = 0; id < ids.size(); ++id) {
      if (ids[id] < 0) ids[id] = add_tensor(loop.outputs[0], steps.tensors[id]);
    }
    for (const auto& node : steps.nodes) {
      auto own = std::make_shared<Node>(*node);
      for (int& input : own->inputs) input = ids[input];
      for (int& output : own->outputs) output = ids[output];
      add(std::move(own));
    }
  }

  int add_tensor(int result, const TensorInfo& like) {
    const int twin = program_.add_twin(result);
    TensorInfo& tensor = program_.graph.tensors[twin];
    tensor = {text(tensor.name, '#', like.name), like.type, like.shape};
    tensor.constant = like.constant;
    program_.tensors[twin].has_own_name = true;
    return twin;
  }

  Program& program_;
  std::int64_t ops_left_ = most_unrolled_ops;
};

}  // namespace

void unroll_loops(Program& program) {
  if (!program.plan.for_parts || program.plan.keeps_loops) return;
  LoopUnroller unroller(program);
  GraphLists& graph = program.graph;
  for (auto& node : std::exchange(graph.nodes, {})) unroller.add(std::move(node));
  for (int index = 0; index < std::ssize(graph.nodes); ++index) {
    for (const int output : graph.nodes[index]->outputs) graph.tensors[output].producer = index;
  }
}

}  // namespace mullion::detail
