#include <algorithm>
#include <numeric>

#include "mullion/kernels/detail/join.h"
#include "mullion/scheduler/passes/passes.h"

namespace mullion::detail {
namespace {

// How a stage can join others.
enum class Joining : std::uint8_t { never, as_sibling, in_run };

Joining joining_of(const Program& program, int node_index) {
  const Node& node = program.node(node_index);
  if (is_elementwise(node)) return Joining::in_run;
  return may_have_siblings(node, program.graph.tensors) ? Joining::as_sibling : Joining::never;
}

class StageJoiner {
 public:
  StageJoiner(Program& program, const Group& group)
      : program_(program), model_(model_of(program, group)) {
    for (const GroupModel::Stage& stage : model_.stages) {
      const int index = static_cast<int>(ranks_.size());
      ranks_.push_back({0, joining_of(program, stage.node)});
      for (const int input : stage.inputs) {
        const int producer = model_.values[input].producer;
        if (producer < 0) continue;
        const bool in_run = ranks_[index].joining == Joining::in_run && alike(producer, index);
        ranks_[index].phase = std::max(ranks_[index].phase, ranks_[producer].phase + !in_run);
      }
    }
  }

  std::vector<int> joined_nodes() && {
    std::vector<int> order(ranks_.size());
    std::iota(order.begin(), order.end(), 0);
    std::stable_sort(order.begin(), order.end(), [&](int a, int b) {
      return std::pair(ranks_[a].phase, ranks_[a].joining) <
             std::pair(ranks_[b].phase, ranks_[b].joining);
    });
    std::vector<int> batch;
    for (const int stage : order) {
      if (!batch.empty() && !may_extend(batch, stage)) join(std::exchange(batch, {}));
      batch.push_back(stage);
    }
    join(batch);
    return std::move(nodes_);
  }

 private:
  // Sorted by this, the stages that can join are neighbours. Within a phase, only those of a run
  // depend on each other.
  struct Rank {
    int phase;
    Joining joining;
  };

  const Node& node(int stage) const { return program_.node(model_.stages[stage].node); }

  // Stages join only if they run on the same indices, so that joining adds no work.
  bool alike(int a, int b) const {
    return ranks_[a].joining == ranks_[b].joining && ranks_[a].joining != Joining::never &&
           kernel_of(node(a))->domain == kernel_of(node(b))->domain &&
           model_.stages[a].window == model_.stages[b].window &&
           model_.stages[a].indices == model_.stages[b].indices;
  }

  bool may_extend(const std::vector<int>& batch, int stage) const {
    const Rank& rank = ranks_[stage];
    return std::ssize(batch) < max_joined && alike(batch[0], stage) &&
           (rank.joining == Joining::in_run || rank.phase == ranks_[batch[0]].phase);
  }

  void join(const std::vector<int>& batch) {
    if (batch.size() == 1) return nodes_.push_back(model_.stages[batch[0]].node);
    std::vector<const Node*> parts;
    parts.reserve(batch.size());
    for (const int stage : batch) parts.push_back(&node(stage));
    if (ranks_[batch[0]].joining == Joining::in_run) {
      return add(join_elementwise(parts, outputs_of_run(batch), program_.graph.tensors), parts);
    }
    std::vector<int> alone = batch;
    for (JoinedSiblings& joined : join_siblings(parts)) {
      for (const Node* member : joined.members) {
        std::erase_if(alone, [&](int stage) { return &node(stage) == member; });
      }
      add(std::move(joined.node), std::move(joined.members));
    }
    for (const int stage : alone) nodes_.push_back(model_.stages[stage].node);
  }

  // The tensors that are stored, or read outside the run.
  std::vector<int> outputs_of_run(const std::vector<int>& run) const {
    std::vector<int> outputs;
    for (const int stage : run) {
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
    return outputs;
  }

  void add(Node joined, std::vector<const Node*> parts) {
    GraphLists& graph = program_.graph;
    const int index = static_cast<int>(graph.nodes.size());
    for (const int output : joined.outputs) graph.tensors[output].producer = index;
    graph.nodes.push_back(std::make_shared<const Node>(std::move(joined)));
    program_.plan.joined.emplace(graph.nodes.back().get(), std::move(parts));
    nodes_.push_back(index);
  }

  Program& program_;
  GroupModel model_;
  std::vector<Rank> ranks_;  // Of each stage.
  std::vector<int> nodes_;
};

}  // namespace

void join_stages(Program& program) {
  for (Group& group : program.groups) {
    if (group.nodes.size() < 2) continue;
    const auto several = [&](Joining joining) {
      return std::count_if(group.nodes.begin(), group.nodes.end(),
                           [&](int node) { return joining_of(program, node) == joining; }) > 1;
    };
    if (several(Joining::in_run) || several(Joining::as_sibling)) {
      group.nodes = StageJoiner(program, group).joined_nodes();
    }
  }
}

}  // namespace mullion::detail
