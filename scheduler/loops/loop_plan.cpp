#include "mullion/scheduler/loops/loop_plan.h"

#include <algorithm>

#include "mullion/core/detail/text.h"
#include "mullion/scheduler/detail/plan_access.h"

namespace mullion::detail {
namespace {

// The edges of rows this long are cheap to stage, so ghost cells are not worth more memory.
constexpr std::int64_t long_row_bytes = 8 << 10;

constexpr std::int64_t assumed_count = 100;  // For one that is not known yet.

PlanOptions body_options(const PlanData& outer, const PlanOptions& options,
                         const GroupSchedule& choice) {
  PlanOptions body{.schedule = {outer.strategy, options.schedule.tile},
                   .layout = Layout::any,
                   .checked = options.checked,
                   .target = outer.target,
                   .codegen = options.codegen};
  if (choice.tile.rank() > 0) body.schedule.tile = choice.tile;
  if (choice.threads > 0) body.threads = std::min(choice.threads, outer.target.threads);
  return body;
}

// Calls `visit(step, stage, k)` for each operand k of a stage that lies in this root.
template <class Visit>
void for_each_read(const PlanData& plan, int root, const Visit& visit) {
  for (const Step& step : plan.steps) {
    const TiledStep& tiled = std::get<TiledStep>(step.work);
    for (const Stage& stage : tiled.stages) {
      for (int k = 0; k < std::ssize(stage.inputs); ++k) {
        const int place = tiled.values[stage.inputs[k].value].place;
        if (place >= 0 && step.places[place].placement.root == root) visit(tiled, stage, k);
      }
    }
  }
}

// Whether one kernel alone reads the oldest state, at the very index that it writes the newest.
bool may_overwrite_oldest(const PlanData& plan, const History& history, int output) {
  const int oldest = plan.inputs[history.states.back()].tensor;
  const int newest = plan.roots[plan.outputs[output].root].tensor;
  bool may = std::none_of(plan.roots.begin(), plan.roots.end(), [&](const Root& root) {
    return root.home != root.owner && root.home == plan.outputs[output].root;
  });
  for_each_read(plan, plan.inputs[history.states.back()].root,
                [&](const TiledStep& step, const Stage& stage, int k) {
                  const Node& node = *stage.node;
                  const auto* compute = std::get_if<Compute>(&node.body);
                  may = may && compute != nullptr && compute->kernel.options.in_place &&
                        &stage == &step.stages.back() && node.inputs[k] == oldest &&
                        is_identity(compute->reads[k], plan.graph.tensors[oldest].shape,
                                    compute->domain) &&
                        std::count(node.outputs.begin(), node.outputs.end(), newest) > 0;
                });
  return may;
}

// Padding holds one border on each axis, that of the first reader. Others stage their edges.
void add_ghosts(const BorderMap& read, const Shape& shape, Ghosts& ghosts) {
  if (ghosts.widths.rank() == 0) {
    ghosts.widths = Padding::filled(shape.rank(), {});
    ghosts.border.modes = PerAxis<Mode>::filled(shape.rank(), Mode::undefined);
  }
  PerAxis<Mode>& modes = ghosts.border.modes;
  for (int a = 0; a < shape.rank(); ++a) {
    const auto [before, after] = read.pads[a];
    if (before + after == 0 || before + after > shape[a] / 2) continue;
    Margin& width = ghosts.widths[a];
    width = {std::max(width.before, before), std::max(width.after, after)};
    if (modes[a] != Mode::undefined) continue;
    if (std::count(modes.begin(), modes.end(), Mode::constant) == 0)
      ghosts.border.fill_bits = read.access->fill_bits;
    modes[a] = read.access->modes[a];
  }
}

Ghosts ghosts_for(const PlanData& plan, const History& history, int output) {
  std::vector<int> roots = {plan.outputs[output].root};
  for (const int state : history.states) roots.push_back(plan.inputs[state].root);
  Ghosts ghosts;
  for (const int root : roots) {
    for_each_read(plan, root, [&](const TiledStep& step, const Stage& stage, int k) {
      const Operand& operand = stage.inputs[k];
      if (operand.border && step.values[operand.value].producer < 0)
        add_ghosts(*operand.border, shape_of(plan.roots[root].box), ghosts);
    });
  }
  return ghosts;
}

bool is_written_aside(const PlanData& plan, const std::vector<bool>& aside, int root) {
  for (std::size_t step = 0; step < aside.size(); ++step) {
    if (aside[step] && writes_root(plan.steps[step], root)) return true;
  }
  return false;
}

bool stores_aside(const PlanData& plan, const std::vector<bool>& aside) {
  for (int root = 0; root < std::ssize(plan.roots); ++root) {
    if (plan.roots[root].kind == Root::Kind::workspace && is_written_aside(plan, aside, root))
      return true;
  }
  return false;
}

class LoopPlanner {
 public:
  LoopPlanner(const Node& node, PlanOptions options)
      : iteration_(*iteration_of(node)),
        options_(std::move(options)),
        histories_(histories_of(iteration_)) {
    for (const History& history : histories_)
      outputs_.push_back(iteration_.body.outputs[history.states[0]]);
  }

  LoopPlan plan_steps(bool takes_over) && {
    const Graph graph = one_step(iteration_, outputs_);
    std::optional<LoopPlan> blocked = may_block() ? plan_sweeps(graph) : std::nullopt;
    LoopPlan loop = blocked ? std::move(*blocked) : LoopPlan{.step = plan(graph, options_)};
    if (iteration_.tests()) {
      outputs_.push_back(iteration_.until);
      loop.tested_step = plan(one_step(iteration_, outputs_), options_);
    }
    for (History& history : histories_) {
      // Its ages could end up in each other's results.
      if ((iteration_.tests() || takes_over) && history.ages() > 1) history.in_results = false;
      loop.body_offset =
          lay_out(history, state_of(history), loop.blocking.has_value(), loop.body_offset);
    }
    loop.histories = std::move(histories_);
    add_up(loop);
    for (const Step& step : PlanAccess::data(loop.step).steps)
      loop.ns += step.ns * real(iteration_.count.value_or(assumed_count));
    return loop;
  }

 private:
  const TensorInfo& state_of(const History& history) const {
    return iteration_.body.tensors[iteration_.body.inputs[history.states[0]]];
  }
  static double bytes_of(const Shape& shape, const Type& type) {
    return real(volume(shape)) * size_of(type.dtype);
  }

  std::vector<History> histories_in_sweeps(const PlanData& plan) const {
    std::vector<History> histories = histories_;
    for (History& history : histories) {
      const TensorInfo& state = state_of(history);
      const auto output = static_cast<int>(&history - histories.data());
      if (!iteration_.tests() && may_overwrite_oldest(plan, history, output)) --history.slots;
      history.ghosts = ghosts_for(plan, history, output);
      if (history.ghosts.widths.rank() == 0) continue;
      const double bytes = bytes_of(state.shape, state.type);
      const double padded =
          bytes_of(shape_of(grow(box_of(state.shape), history.ghosts.widths)), state.type);
      const double l2 = real(plan.target.caches.l2);
      if (padded > 1.25 * bytes + l2) history.ghosts = {};
      history.in_results = history.ghosts.widths.rank() == 0 ||
                           (bytes > l2 && row_bytes(state, history.ghosts) >= long_row_bytes);
    }
    return histories;
  }

  // Of the innermost axis that has ghosts.
  static std::int64_t row_bytes(const TensorInfo& state, const Ghosts& ghosts) {
    std::int64_t bytes = size_of(state.type.dtype);
    for (int axis = state.shape.rank() - 1; axis >= 0; --axis) {
      bytes *= state.shape[axis];
      if (ghosts.widths[axis] != Margin{}) break;
    }
    return bytes;
  }

  double bytes_swept(const PlanData& plan) const {
    double bytes = real(plan.tensor_bytes);
    for (const History& history : histories_in_sweeps(plan)) {
      bytes += history.slots * bytes_of(state_of(history).shape, state_of(history).type);
    }
    for (auto k = static_cast<std::size_t>(iteration_.states()); k < plan.inputs.size(); ++k) {
      const TensorInfo& fixed = plan.graph.tensors[plan.inputs[k].tensor];
      bytes += bytes_of(fixed.shape, fixed.type);
    }
    return bytes;
  }

  std::optional<Blocking> blocking_for(const PlanData& plan) const {
    if (std::ssize(plan.steps) > most_levels / 2) return std::nullopt;
    const std::optional<Locality> locality = locality_of(plan, iteration_.states());
    if (!locality) return std::nullopt;
    if (stores_aside(plan, locality->aside) && plan.tensor_bytes > plan.target.caches.l1)
      return std::nullopt;
    const std::int64_t count = iteration_.count.value_or(INT64_MAX);
    return choose_blocking({*locality, bytes_swept(plan),
                            iteration_.tests() ? std::min(count, iteration_.every - 1) : count,
                            options_.schedule.tile, options_.threads},
                           plan.target);
  }

  bool may_block() const {
    const auto& nodes = iteration_.body.nodes;
    return options_.schedule.strategy == Strategy::automatic && !options_.checked &&
           std::none_of(nodes.begin(), nodes.end(), [](auto& node) { return iteration_of(*node); });
  }

  // The step is planned again with the blocks as its tiles. If that gives it other steps or
  // windows, the blocks are chosen anew, and run in as many tiles as they take.
  std::optional<LoopPlan> plan_sweeps(const Graph& graph) {
    const Plan first = plan_for_sweeps(graph, options_);
    const std::optional<Blocking> blocks = blocking_for(PlanAccess::data(first));
    if (!blocks) return std::nullopt;
    PlanOptions options = options_;
    options.schedule = first.schedule();
    for (GroupSchedule& group : options.schedule.groups)
      group = {.tensor = group.tensor, .tile = blocks->block(), .slide = false};
    LoopPlan loop{.step = plan_for_sweeps(graph, options)};
    loop.blocking = blocking_for(PlanAccess::data(loop.step));
    if (!loop.blocking) return std::nullopt;
    histories_ = histories_in_sweeps(PlanAccess::data(loop.step));
    set_aside(loop);
    return loop;
  }

  // What stands aside is computed for a whole sweep at once, so all its versions need room.
  void set_aside(LoopPlan& loop) {
    const PlanData& plan = PlanAccess::data(loop.step);
    loop.aside = locality_of(plan, iteration_.states()).value().aside;
    if (stores_aside(plan, loop.aside)) loop.tensor_sets = loop.blocking->steps;
    for (std::size_t k = 0; k < histories_.size(); ++k) {
      if (!is_written_aside(plan, loop.aside, plan.outputs[k].root)) continue;
      histories_[k].slots = histories_[k].ages() + loop.blocking->steps;
      histories_[k].in_results = false;
      histories_[k].ghosts = {};
    }
  }

  static void add_up(LoopPlan& loop) {
    const PlanData& step = PlanAccess::data(loop.step);
    std::int64_t bytes = loop.step.workspace_bytes();
    for (const StepPlan& part : loop.step.steps())
      loop.threads = std::max(loop.threads, part.threads);
    if (loop.blocking) {
      loop.threads = loop.blocking->threads;
      bytes = checked_add(step.tensor_bytes * loop.tensor_sets,
                          checked_mul(step.least_scratch_bytes, loop.threads));
    }
    if (loop.tested_step) bytes = std::max(bytes, loop.tested_step->workspace_bytes());
    loop.workspace_bytes =
        round_down(checked_add(checked_add(loop.body_offset, bytes), cache_line - 1), cache_line);
  }

  const Iteration& iteration_;
  PlanOptions options_;
  std::vector<History> histories_;
  std::vector<int> outputs_;  // Tensors of the body.
};

}  // namespace

std::shared_ptr<const LoopPlan> plan_loop(const Node& node, const PlanData& outer,
                                          const PlanOptions& options, const GroupSchedule& choice,
                                          bool takes_over) {
  auto loop = std::make_shared<LoopPlan>(
      LoopPlanner(node, body_options(outer, options, choice)).plan_steps(takes_over));
  loop->node = &node;
  loop->name = describe(node, outer.graph);
  return loop;
}

}  // namespace mullion::detail
