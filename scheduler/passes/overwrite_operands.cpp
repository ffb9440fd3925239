// An op that works in place hands its operand's memory on to its result, so roots form chains. A
// chain that ends in an output lives in that output, and any other where its first root does. A
// donated input at the start of the former keeps its own binding, which may be the output's.
//
// For example, a = f(x), b = g(a) and y = h(b) are three groups, of which g and h can work in
// place. The chain is a, b, y, and y is an output. So f writes straight into the memory of y, and
// the plan needs no buffer for a or b.
#include <algorithm>

#include "mullion/core/detail/text.h"
#include "mullion/scheduler/passes/lifetimes.h"

namespace mullion::detail {
namespace {

constexpr const char* not_elementwise = "it is not written element by element from an operand";

class Overwriter {
 public:
  Overwriter(Program& program, const std::vector<Lifetime>& lifetimes)
      : program_(program), roots_(program.plan.roots), lifetimes_(lifetimes) {
    chains_.reserve(roots_.size());
    for (int root = 0; root < std::ssize(roots_); ++root) {
      chains_.push_back({root, root, roots_[root].needs_dense, false});
    }
  }

  void visit(int index) {
    const Group& group = program_.groups[index];
    if (group.kind == Group::Kind::update) {
      const Node& node = program_.node(group.nodes[0]);
      settle(node.outputs[0], node.inputs[0], why_not(index, node.outputs[0], node.inputs[0]));
    } else if (group.kind == Group::Kind::tiled) {
      visit_tiled(index);
    } else if (group.kind == Group::Kind::loop) {
      visit_loop(index);
    }
  }

  void finish() {
    for (int root = 0; root < std::ssize(roots_); ++root) {
      const int first = chains_[root].first;
      const int last = chains_[first].last;
      if (roots_[root].kind == Root::Kind::workspace) {
        roots_[root].home = roots_[last].kind == Root::Kind::output ? last : first;
        roots_[root].needs_dense = chains_[first].needs_dense;
      } else if (roots_[root].kind == Root::Kind::output) {
        roots_[root].taken_from = roots_[first].kind == Root::Kind::input ? first : -1;
      }
    }
  }

 private:
  struct Chain {
    int first = -1;
    int last = -1;  // Kept on the first root, like the next.
    bool needs_dense = false;
    bool overwritten = false;
  };

  int root_of(int tensor) const { return program_.placement(tensor).root; }
  bool owns_root(int tensor) const { return roots_[root_of(tensor)].tensor == tensor; }

  // Whether some other tensor that the group reads lies in the operand's memory.
  bool reads_alias(const Group& group, int operand) const {
    for (const int node : group.nodes) {
      const std::vector<int>& inputs = program_.node(node).inputs;
      for (int k = 0; k < std::ssize(inputs); ++k) {
        const bool itself = inputs[k] == operand && (group.kind != Group::Kind::update || k == 0);
        if (itself || program_.tensors[inputs[k]].placement < 0) continue;
        if (roots_[root_of(inputs[k])].owner == root_of(operand)) return true;
      }
    }
    return false;
  }

  const char* why_kept(int group, int operand) const {
    const Root& root = roots_[root_of(operand)];
    if (root.kind == Root::Kind::constant) return "its operand is a constant";
    if (root.kind == Root::Kind::input && !program_.graph.tensors[root.tensor].donated) {
      return "its operand is an input that was not donated";
    }
    if (root.kind == Root::Kind::output) return "its operand is an output";
    if (!owns_root(operand) || root.kind == Root::Kind::offset) {
      return "its operand is a part of another tensor";
    }
    if (reads_alias(program_.groups[group], operand)) return "it reads a view of its own operand";
    if (lifetimes_[root_of(operand)].last_group != group || chains_[root_of(operand)].overwritten) {
      return "its operand has a later reader";
    }
    return nullptr;
  }

  const char* why_misfit(int result, int operand) const {
    if (!owns_root(result)) return "it is written into a slot of another tensor";
    const Root& to = roots_[root_of(result)];
    const int first = chains_[root_of(operand)].first;
    const Root& from = roots_[first];
    const bool donated = from.kind == Root::Kind::input;
    if (!donated && !program_.at_least(Strategy::aliased)) {
      return "the stepwise schedule stores every tensor";
    }
    const bool bound = to.kind == Root::Kind::output;
    const auto& tensors = program_.graph.tensors;
    if (to.box != from.box || program_.element_size(result) != program_.element_size(operand) ||
        (bound && donated && tensors[result].type != tensors[from.tensor].type)) {
      return "its operand differs in type or in the region that is needed";
    }
    const bool dense = chains_[first].needs_dense || to.needs_dense;
    if (dense && (bound ? to : from).layout != Layout::dense) {
      return "a reshape needs dense strides, which the caller's memory is not promised to have";
    }
    return nullptr;
  }

  const char* why_not(int group, int result, int operand) const {
    if (program_.tensors[operand].placement < 0) return not_elementwise;
    const char* reason = why_kept(group, operand);
    return reason != nullptr ? reason : why_misfit(result, operand);
  }

  // Whether each tile is done with its own part of the operand, and no other, when `writer` runs.
  bool reads_before_writing(const GroupModel& model, int writer, int operand) const {
    const Shape& shape = program_.graph.tensors[operand].shape;
    for (int index = 0; index < std::ssize(model.stages); ++index) {
      const GroupModel::Stage& stage = model.stages[index];
      const Node& node = program_.node(stage.node);
      const Compute* compute = kernel_of(node);
      for (int k = 0; k < std::ssize(node.inputs); ++k) {
        if (node.inputs[k] != operand) continue;
        if (compute == nullptr || index > writer ||
            (index == writer && !compute->kernel.options.in_place) ||
            stage.indices != tile_footprint(model.stages[writer].window) ||
            !is_identity(compute->reads[k], shape, compute->domain) ||
            touched(compute->reads[k], stage.indices) != stage.indices) {
          return false;
        }
      }
    }
    return true;
  }

  void visit_tiled(int index) {
    const Group& group = program_.groups[index];
    std::vector<int> operands;
    for (const int node : group.nodes) {
      for (const int input : program_.node(node).inputs) {
        if (program_.tensors[input].group != index) operands.push_back(input);
      }
    }
    std::optional<GroupModel> model;
    for (int writer = 0; writer < std::ssize(group.nodes); ++writer) {
      const Node& node = program_.node(group.nodes[writer]);
      const Compute* compute = kernel_of(node);
      for (int k = 0; compute != nullptr && k < std::ssize(node.outputs); ++k) {
        const int result = node.outputs[k];
        if (!program_.tensors[result].stored ||
            !is_identity(compute->writes[k], program_.graph.tensors[result].shape,
                         compute->domain)) {
          continue;
        }
        for (const int operand : operands) {
          const char* reason = why_not(index, result, operand);
          if (reason == nullptr) {
            if (!model) model = model_of(program_, group);
            if (!reads_before_writing(*model, writer, operand)) reason = not_elementwise;
          }
          if (settle(result, operand, reason)) break;
        }
      }
    }
  }

  // A state may take the place of its first value, if the loop has no other use for that.
  void visit_loop(int index) {
    const Node& node = program_.node(program_.groups[index].nodes[0]);
    for (int k = 0; k < iteration_of(node)->states(); ++k) {
      const int operand = node.inputs[k];
      if (!program_.demand[operand]) continue;
      const bool once = std::count(node.inputs.begin(), node.inputs.end(), operand) == 1;
      settle(node.outputs[k], operand,
             once ? why_not(index, node.outputs[k], operand) : "its loop takes its operand twice");
    }
  }

  bool settle(int result, int operand, const char* reason) {
    TensorState& state = program_.tensors[result];
    if (reason != nullptr) {
      if (state.reason == nullptr) state.reason = reason;
      return false;
    }
    state.takes_place = true;
    chains_[root_of(operand)].overwritten = true;
    const int first = chains_[root_of(result)].first = chains_[root_of(operand)].first;
    chains_[first].last = root_of(result);
    chains_[first].needs_dense |= roots_[root_of(result)].needs_dense;
    return true;
  }

  Program& program_;
  std::vector<Root>& roots_;
  const std::vector<Lifetime>& lifetimes_;
  std::vector<Chain> chains_;  // For each root.
};

}  // namespace

void overwrite_operands(Program& program, const std::vector<Lifetime>& lifetimes) {
  Overwriter overwriter(program, lifetimes);
  for (const int group : program.order) overwriter.visit(group);
  overwriter.finish();
  for (int tensor = 0; tensor < std::ssize(program.tensors); ++tensor) {
    const TensorState& state = program.tensors[tensor];
    if (!state.must_overwrite || state.takes_place || !program.demand[tensor]) continue;
    // A move's reason is why it is a copy, which is another question.
    const TensorInfo& info = program.graph.tensors[tensor];
    const bool moves = info.producer >= 0 && map_of(program.node(info.producer)) != nullptr;
    fail(ErrorCode::invalid_argument, "in_place: ", quote(info.name),
         " cannot overwrite an operand: ",
         state.reason != nullptr && !moves ? state.reason : not_elementwise);
  }
}

}  // namespace mullion::detail
