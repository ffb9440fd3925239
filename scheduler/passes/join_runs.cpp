#include <algorithm>
#include <numeric>

#include "mullion/kernels/detail/join.h"
#include "mullion/scheduler/passes/passes.h"

namespace mullion::detail {
namespace {

class RunJoiner {
 public:
  RunJoiner(Program& program, const Group& group)
      : program_(program), model_(model_of(program, group)) {}

  std::vector<int> joined_nodes() {
    std::vector<int> nodes;
    std::vector<int> run;
    for (const int stage : sorted_stages()) {
      if (!run.empty() && (std::ssize(run) == max_joined || !alike(run[0], stage))) {
        nodes.push_back(join(std::exchange(run, {})));
      }
      run.push_back(stage);
    }
    nodes.push_back(join(run));
    return nodes;
  }

 private:
  const Node& node(int stage) const { return program_.node(model_.stages[stage].node); }

  // Stages join only if they run on the same indices, so that joining adds no work.
  bool alike(int a, int b) const {
    return is_elementwise(node(a)) && is_elementwise(node(b)) &&
           kernel_of(node(a))->domain == kernel_of(node(b))->domain &&
           model_.stages[a].window == model_.stages[b].window &&
           model_.stages[a].indices == model_.stages[b].indices;
  }

  // An order of the stages in which those that can join are neighbours.
  std::vector<int> sorted_stages() const {
    const int count = static_cast<int>(model_.stages.size());
    std::vector<int> phases(count);
    for (int stage = 0; stage < count; ++stage) {
      for (const int input : model_.stages[stage].inputs) {
        const int producer = model_.values[input].producer;
        if (producer < 0) continue;
        phases[stage] = std::max(phases[stage], phases[producer] + !alike(producer, stage));
      }
    }
    std::vector<int> order(count);
    std::iota(order.begin(), order.end(), 0);
    std::stable_sort(order.begin(), order.end(), [&](int a, int b) {
      return std::pair(phases[a], is_elementwise(node(a))) <
             std::pair(phases[b], is_elementwise(node(b)));
    });
    return order;
  }

  int join(const std::vector<int>& run) {
    if (run.size() == 1) return model_.stages[run[0]].node;
    std::vector<const Node*> parts;
    std::vector<int> outputs;
    for (const int stage : run) {
      parts.push_back(&node(stage));
      const int index = model_.stages[stage].outputs[0];
      const GroupModel::Value& value = model_.values[index];
      std::ptrdiff_t reads = 0;
      for (const int reader : run) {
        const std::vector<int>& inputs = model_.stages[reader].inputs;
        reads += std::count(inputs.begin(), inputs.end(), index);
      }
      if (reads < value.reads || program_.tensors[value.tensor].stored)
        outputs.push_back(value.tensor);
    }
    GraphLists& graph = program_.graph;
    const int index = static_cast<int>(graph.nodes.size());
    graph.nodes.push_back(
        std::make_shared<const Node>(join_elementwise(parts, outputs, graph.tensors)));
    for (const int output : outputs) graph.tensors[output].producer = index;
    program_.plan.joined.emplace(graph.nodes.back().get(), std::move(parts));
    return index;
  }

  Program& program_;
  GroupModel model_;
};

}  // namespace

void join_runs(Program& program) {
  for (Group& group : program.groups) {
    const auto elementwise = std::count_if(group.nodes.begin(), group.nodes.end(), [&](int node) {
      return is_elementwise(program.node(node));
    });
    if (elementwise > 1) group.nodes = RunJoiner(program, group).joined_nodes();
  }
}

}  // namespace mullion::detail
