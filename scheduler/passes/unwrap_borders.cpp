// Through a periodic border, a tile at one end of an axis reads the other end. A tile holds one box
// of each tensor, so that box would be the whole axis, and the tensor would have to be stored.
//
// But an expression that does not look at its index commutes with wrapping. Say y[i] = t[i - 1] +
// t[i + 1] and t[i] = x[i - 1] + x[i + 1], both periodic in n. Then t gets a twin of n + 2
// elements, u[j] = x[j - 2] + x[j], and y[i] = u[i] + u[i + 2] has no border left. The same
// arithmetic on the same elements gives the rim, so the bits are the same. Along a chain the rims
// add up, until only the first op wraps, and it reads a tensor that is stored anyway.
//
// Opaque kernels see their coordinates, so they and their operands are left alone.
#include <algorithm>
#include <bitset>

#include "mullion/scheduler/passes/passes.h"
#include "mullion/windows/detail/access.h"
#include "mullion/windows/expression/expression.h"

namespace mullion::detail {
namespace {

// A rim is at most this part of its axis. Past that a tensor keeps its border, and rims start anew.
constexpr std::int64_t least_axis_over_rim = 8;

using AxisSet = std::bitset<max_rank>;

bool wraps(const Node& node) {
  const auto has_wrap = [](const Access& read) {
    return std::find(read.modes.begin(), read.modes.end(), Mode::wrap) != read.modes.end();
  };
  return is_expression(node) &&
         std::any_of(kernel_of(node)->reads.begin(), kernel_of(node)->reads.end(), has_wrap);
}

class Unwrapper {
 public:
  explicit Unwrapper(Program& program)
      : program_(program), graph_(program.graph), growable_(graph_.nodes.size()) {}

  // Returns whether it changed anything.
  bool run() {
    for (int node = 0; node < std::ssize(growable_); ++node) growable_[node] = growable_axes(node);
    bool any = false;
    for (int node = static_cast<int>(growable_.size()) - 1; node >= 0; --node) {
      if (growable_[node].none()) continue;
      const Padding rim = rim_of(node);
      if (rim == Padding::filled(rim.rank(), {})) continue;
      grow(node, rim);
      any = true;
    }
    return any;
  }

 private:
  Padding reach_of(const Node& reader, int input) const {
    const Compute& compute = *kernel_of(reader);
    return reach_outside(touched(compute.reads[input], box_of(compute.domain)),
                         graph_.tensors[reader.inputs[input]].shape);
  }

  // The axes of a tensor on which every reader wraps or stays inside.
  AxisSet periodic_axes(int tensor) const {
    const TensorState& state = program_.tensors[tensor];
    if (state.output || state.must_overwrite || (state.original >= 0 && !state.has_own_name))
      return {};
    AxisSet axes = AxisSet().set();
    for (const Use use : program_.readers(tensor)) {
      const Node& reader = program_.node(use.node);
      if (!is_expression(reader)) return {};
      // Computed coordinates count from the tensor's own corner.
      const std::vector<int> views = views_of(*kernel_of(reader)->expression);
      if (std::count(views.begin(), views.end(), use.input) > 0) return {};
      const Padding reach = reach_of(reader, use.input);
      for (int a = 0; a < reach.rank(); ++a) {
        if (kernel_of(reader)->reads[use.input].modes[a] != Mode::wrap && reach[a] != Margin{})
          axes.reset(a);
      }
    }
    return axes;
  }

  AxisSet growable_axes(int index) const {
    const Node& node = program_.node(index);
    if (!is_expression(node)) return {};
    const Compute& compute = *kernel_of(node);
    AxisSet axes;
    for (int d = 0; d < compute.domain.rank(); ++d) axes[d] = compute.step[d] == 1;
    for (const int output : node.outputs) axes &= periodic_axes(output);
    for (const Term& term : compute.expression->terms) {
      if (term.opcode == Opcode::index) axes.reset(term.bits);
    }
    for (int k = 0; k < std::ssize(node.inputs); ++k) {
      const TensorInfo& operand = graph_.tensors[node.inputs[k]];
      const Padding reach = reach_of(node, k);
      for (int a = 0; a < reach.rank(); ++a) {
        const Axis& axis = compute.reads[k].axes[a];
        const int d = axis.domain_axis;
        if (d < 0) continue;
        // A border that is new must not end up on a tensor that could have stayed in the tiles.
        const bool may_wrap =
            compute.reads[k].modes[a] == Mode::wrap ||
            (reach[a] == Margin{} && (operand.producer < 0 || growable_[operand.producer][a]));
        if (!may_wrap || axis.scale != 1 || axis.divisor != 1 ||
            operand.shape[a] != compute.domain[d])
          axes.reset(d);
      }
    }
    return axes;
  }

  Padding rim_of(int index) const {
    const Node& node = program_.node(index);
    const Shape& domain = kernel_of(node)->domain;
    Padding rim = Padding::filled(domain.rank(), {});
    for (const int output : node.outputs) {
      for (const Use use : program_.readers(output)) {
        const Padding reach = reach_of(program_.node(use.node), use.input);
        for (int a = 0; a < rim.rank(); ++a) {
          rim[a] = {std::max(rim[a].before, reach[a].before),
                    std::max(rim[a].after, reach[a].after)};
        }
      }
    }
    for (int a = 0; a < rim.rank(); ++a) {
      const std::int64_t most = domain[a] / least_axis_over_rim;
      if (!growable_[index][a] || rim[a].before > most || rim[a].after > most - rim[a].before)
        rim[a] = {};
    }
    return rim;
  }

  // Nodes are shared with the graph and with other plans, so an edit is made on a copy.
  Node& edit(int index) {
    auto copy = std::make_shared<Node>(program_.node(index));
    graph_.nodes[index] = copy;
    return *copy;
  }

  void grow(int index, const Padding& rim) {
    Node& node = edit(index);
    auto& compute = std::get<Compute>(node.body);
    for (int d = 0; d < rim.rank(); ++d) {
      compute.domain[d] = checked_add(compute.domain[d], rim[d].before + rim[d].after);
    }
    for (Access& read : compute.reads) {
      for (int a = 0; a < read.axes.rank(); ++a) {
        const int d = read.axes[a].domain_axis;
        if (d < 0 || rim[d] == Margin{}) continue;
        read.axes[a].offset -= rim[d].before;
        read.modes[a] = Mode::wrap;
      }
    }
    for (int& output : node.outputs) {
      const int twin = program_.add_twin(output);
      graph_.tensors[twin].shape = compute.domain;
      TensorState& state = program_.tensors[twin];
      state.stands_in = true;
      state.cut = program_.tensors[output].cut;
      state.why_cut = program_.tensors[output].why_cut;
      state.choice = program_.tensors[output].choice;
      for (const Use use : program_.readers(output)) redirect(use, twin, rim);
      output = twin;
    }
  }

  void redirect(Use use, int twin, const Padding& rim) {
    Node& reader = edit(use.node);
    reader.inputs[use.input] = twin;
    Access& read = std::get<Compute>(reader.body).reads[use.input];
    for (int a = 0; a < rim.rank(); ++a) {
      if (rim[a] == Margin{}) continue;
      read.axes[a].offset += rim[a].before * read.axes[a].divisor;
      read.modes[a] = Mode::undefined;
    }
  }

  Program& program_;
  GraphLists& graph_;
  std::vector<AxisSet> growable_;  // For each node, the axes of its domain that may get a rim.
};

}  // namespace

void unwrap_borders(Program& program) {
  const std::vector<std::shared_ptr<const Node>>& nodes = program.graph.nodes;
  // A wider window would outgrow the padding of an input, and a twin has no valid region to check.
  if (!program.at_least(Strategy::fused) || !program.plan.allow_staging || program.plan.checked ||
      std::none_of(nodes.begin(), nodes.end(), [](const auto& node) { return wraps(*node); })) {
    return;
  }
  if (Unwrapper(program).run()) prune(program);
}

}  // namespace mullion::detail
