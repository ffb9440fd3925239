#include <algorithm>

#include "mullion/core/detail/math.h"
#include "mullion/scheduler/loops/loop_plan.h"
#include "mullion/scheduler/passes/emit_tiled.h"
#include "mullion/scheduler/passes/passes.h"

namespace mullion::detail {
namespace {

// Enough that a slow worker holds the others up little, and few enough that each reads long runs.
constexpr std::int64_t chunks_per_thread = 16;

Place place_of(const Program& program, int tensor) { return {tensor, program.placement(tensor)}; }

// `bytes` are all that the step reads and writes.
double cached_share_of(const Program& program, const Group& group, double bytes) {
  double written = 0;
  for (const int node : group.nodes) {
    for (const int output : program.node(node).outputs) {
      if (!program.tensors[output].stored) continue;
      written += static_cast<double>(program.demanded_bytes(output));
    }
  }
  written = std::min(written, bytes);
  return cached_share(bytes - written, written, program.plan.target);
}

Step& add_step(Program& program, const Group& group, double bytes) {
  Step& step = program.plan.steps.emplace_back();
  step.threads = group.threads;
  step.ns = group.ns;
  if (group.kind != Group::Kind::tiled) {
    for (const int node : group.nodes) step.nodes.push_back(&program.node(node));
  }
  if (program.plan.only_tiles) return step;  // Its results are about to be used.
  const double share = cached_share_of(program, group, bytes);
  step.streaming = choice_for(program, group).streaming.value_or(share < 1);
  step.cached_share = share < 1 ? share : 0;
  return step;
}

void set_copy(const Program& program, const Group& group, std::vector<Transfer> transfers,
              Step& step) {
  const Shape& tile = choice_for(program, group).tile;
  const int targets = static_cast<int>(transfers.size());
  const CopyJobOptions options{.element_size = program.element_size(step.places[0].tensor),
                               .l2_bytes = program.plan.target.caches.l2,
                               .threads = step.threads,
                               .tile = tile.rank() > 0 ? tile : program.options.schedule.tile};
  const CopyStep& copy =
      step.work.emplace<CopyStep>(CopyStep{CopyJob(std::move(transfers), options), targets,
                                           static_cast<int>(step.places.size()) - targets});
  step.tiles = copy.job.tiles();
}

void emit_copy(Program& program, const Group& group) {
  Step& step = add_step(program, group, group.bytes);
  std::vector<Transfer> transfers;
  for (const int index : group.nodes) {
    const Node& node = program.node(index);
    step.places.push_back(target_of(program, node, node.outputs[0]));
    step.outputs.push_back(node.outputs[0]);
    transfers.push_back({*map_of(node), step.places.back().placement.box});
    record_move(program, node, transfers.back().box);
  }
  for (const int input : program.node(group.nodes[0]).inputs) {
    step.places.push_back(place_of(program, input));
  }
  set_copy(program, group, std::move(transfers), step);
}

// A step that copies all of `source` into the output, from its corner.
CopyStep& emit_whole_copy(Program& program, const Group& group, int source, const char* reason) {
  const int output = program.node(group.nodes[0]).outputs[0];
  const Shape& shape = program.graph.tensors[source].shape;
  const std::int64_t bytes = program.demanded_bytes(source);
  Step& step = add_step(program, group, 2 * static_cast<double>(bytes));
  step.places = {place_of(program, output), place_of(program, source)};
  step.outputs = {output};
  set_copy(program, group, {{identity_map(shape), box_of(shape)}}, step);
  if (reason != nullptr) {
    program.plan.copies.push_back(
        {output, bytes, reason, static_cast<int>(program.plan.steps.size()) - 1});
  }
  return std::get<CopyStep>(step.work);
}

Shape slack_of(const Program& program, int whole, int part) {
  Shape slack = program.graph.tensors[whole].shape;
  for (int axis = 0; axis < slack.rank(); ++axis) {
    slack[axis] -= program.graph.tensors[part].shape[axis];
  }
  return slack;
}

void emit_offset(Program& program, const Group& group) {
  const Node& node = program.node(group.nodes[0]);
  const int output = node.outputs[0];
  Step& step = add_step(program, group, 0);
  step.outputs = {output};
  for (const int input : node.inputs) {
    if (program.demand[input]) step.places.push_back(place_of(program, input));
  }
  step.work = OffsetStep{program.placement(output).root, slack_of(program, node.inputs[0], output)};
}

void emit_loop(Program& program, const Group& group) {
  const Node& node = program.node(group.nodes[0]);
  Step& step = add_step(program, group, 0);
  for (const int input : node.inputs) {
    if (program.demand[input]) step.places.push_back(place_of(program, input));
  }
  for (const int output : node.outputs) {
    if (!program.demand[output]) continue;
    step.places.push_back(place_of(program, output));
    step.outputs.push_back(output);
  }
  const bool takes_over = std::any_of(node.outputs.begin(), node.outputs.end(), [&](int output) {
    return program.tensors[output].takes_place;
  });
  auto loop =
      plan_loop(node, program.plan, program.options, choice_for(program, group), takes_over);
  step.scratch_bytes = loop->workspace_bytes;
  step.ns = loop->ns;
  step.work = LoopStep{std::move(loop)};
}

void choose_chunk(Step& step) {
  step.threads = static_cast<int>(std::min<std::int64_t>(step.threads, step.tiles));
  step.chunk =
      step.threads == 1 ? step.tiles : ceil_div(step.tiles, step.threads * chunks_per_thread);
  const auto* tiled = std::get_if<TiledStep>(&step.work);
  if (tiled == nullptr || tiled->counts.rank() == 0 || step.threads == 1) return;
  // Whole lines of tiles, where there are enough.
  const std::int64_t line =
      tiled->slide_axis >= 0 ? tiled->counts[tiled->slide_axis] : tiled->counts.back();
  if (step.chunk > line) step.chunk = round_down(step.chunk, line);
}

// Makes a wave of the steps that are in none yet.
void close_wave(Program& program, double ns) {
  PlanData& plan = program.plan;
  Wave wave{plan.waves.empty() ? 0 : plan.waves.back().end, static_cast<int>(plan.steps.size()), 0};
  for (int index = wave.first; index < wave.end; ++index) {
    Step& step = plan.steps[index];
    choose_chunk(step);
    wave.threads += step.threads;
    wave.slot_bytes = std::max(wave.slot_bytes, step.scratch_bytes);
    wave.streaming |= step.streaming;
  }
  const bool by_cost = wave.end - wave.first > 1 && program.at_least(Strategy::automatic);
  wave.threads =
      std::clamp(wave.threads, 1, by_cost ? threads_for(ns, plan.target) : plan.target.threads);
  plan.least_scratch_bytes = std::max(plan.least_scratch_bytes, wave.slot_bytes);
  plan.scratch_bytes = std::max(plan.scratch_bytes, checked_mul(wave.slot_bytes, wave.threads));
  plan.waves.push_back(wave);
}

void emit_update(Program& program, const Group& group) {
  const Node& node = program.node(group.nodes[0]);
  const TensorState& state = program.tensors[node.outputs[0]];
  emit_whole_copy(program, group, node.inputs[0], state.takes_place ? nullptr : state.reason)
      .skip_if_same = state.takes_place;
  close_wave(program, 0);
  const int update = node.inputs[1];
  if (!program.demand[update]) return;
  CopyStep& write =
      emit_whole_copy(program, group, update, "an update is written into its operand");
  Step& step = program.plan.steps.back();
  write.slack = slack_of(program, node.inputs[0], update);
  if (write.slack.rank() > 0) step.places.push_back(place_of(program, node.inputs[2]));
  const Target& target = program.plan.target;
  const double ns = traffic_ns(2 * static_cast<double>(program.demanded_bytes(update)), target);
  step.threads = std::min(step.threads, threads_for(ns, target));
}

}  // namespace

Place target_of(Program& program, const Node& node, int output) {
  const Placement& whole = program.placement(output);
  if (map_of(node) == nullptr) return {output, whole};
  return {output,
          reshaped(whole, window_of(program, node), program.plan.roots[whole.root]).value()};
}

void record_move(Program& program, const Node& node, const Box& window) {
  const int output = node.outputs[0];
  std::int64_t elements = 0;
  for (const Product& product : map_of(node)->products) elements += covered(product, window);
  const char* reason = program.tensors[output].reason;
  if (reason == nullptr) {
    reason = program.at_least(Strategy::aliased) ? "it is not one strided view of its source"
                                                 : "the stepwise schedule stores every tensor";
  }
  program.plan.copies.push_back({output, elements * program.element_size(output), reason,
                                 static_cast<int>(program.plan.steps.size()) - 1});
}

void emit_steps(Program& program) {
  program.plan.steps.reserve(program.order.size());
  double ns = 0;
  for (std::size_t k = 0; k < program.order.size(); ++k) {
    const Group& group = program.groups[program.order[k]];
    switch (group.kind) {
      case Group::Kind::tiled:
        emit_tiled(program, group, add_step(program, group, group.bytes));
        break;
      case Group::Kind::offset:
        emit_offset(program, group);
        break;
      case Group::Kind::update:
        emit_update(program, group);
        break;
      case Group::Kind::loop:
        emit_loop(program, group);
        break;
      default:
        emit_copy(program, group);
    }
    ns += group.ns;
    if (k + 1 == program.order.size() || program.groups[program.order[k + 1]].wave != group.wave) {
      close_wave(program, std::exchange(ns, 0));
    }
  }
  checked_add(program.plan.tensor_bytes, program.plan.scratch_bytes);
}

}  // namespace mullion::detail
