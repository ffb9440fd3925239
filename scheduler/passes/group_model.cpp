#include <algorithm>

#include "mullion/core/detail/math.h"
#include "mullion/scheduler/passes/program.h"

namespace mullion::detail {
namespace {

Group::Kind kind_of(const Program& program, const Node& node, const Box& window) {
  if (iteration_of(node) != nullptr) return Group::Kind::loop;
  if (kernel_of(node) != nullptr) return Group::Kind::tiled;
  if (std::holds_alternative<DynamicSlice>(node.body)) return Group::Kind::offset;
  if (std::holds_alternative<DynamicUpdate>(node.body)) return Group::Kind::update;
  const TensorState& state = program.tensors[node.outputs[0]];
  if (program.plan.only_tiles) return Group::Kind::copy;
  if (!state.view && (state.output || state.cut || !program.at_least(Strategy::aliased) ||
                      is_one_of_many_columns(program, node))) {
    return Group::Kind::copy;
  }
  const auto piece = single_piece(*map_of(node), window);
  return piece && piece->source != Product::fill ? Group::Kind::view : Group::Kind::copy;
}

// `tensors` are those of the model's values, which are too large to search quickly.
int value_of(GroupModel& model, std::vector<int>& tensors, int tensor, int stage) {
  const int index =
      static_cast<int>(std::find(tensors.begin(), tensors.end(), tensor) - tensors.begin());
  if (index == std::ssize(tensors)) {
    tensors.push_back(tensor);
    GroupModel::Value& value = model.values.emplace_back();
    value.tensor = tensor;
    value.first_use = stage;
  }
  model.values[index].last_use = stage;
  return index;
}

void add_stage(const Program& program, int node_index, GroupModel& model,
               std::vector<int>& tensors) {
  const Node& node = program.node(node_index);
  const int index = static_cast<int>(model.stages.size());
  GroupModel::Stage& stage = model.stages.emplace_back();
  stage.node = node_index;
  stage.window = window_of(program, node);
  for (const int input : node.inputs) {
    stage.inputs.push_back(value_of(model, tensors, input, index));
    ++model.values[stage.inputs.back()].reads;
  }
  for (const int output : node.outputs) {
    stage.outputs.push_back(value_of(model, tensors, output, index));
    model.values[stage.outputs.back()].producer = index;
    stage.sink |= program.tensors[output].stored;
  }
}

void trace_outputs(const Program& program, GroupModel::Stage& stage, Halos halos,
                   GroupModel& model) {
  const Node& node = program.node(stage.node);
  std::optional<Footprint> indices;
  if (stage.sink) indices = tile_footprint(stage.window);
  for (int k = 0; k < std::ssize(stage.outputs); ++k) {
    if (const auto& need = model.values[stage.outputs[k]].need) {
      widen(indices, indices_for(node, k, *need, stage.window));
    }
  }
  stage.indices = indices.value();
  const Compute* compute = kernel_of(node);
  if (halos == Halos::kept && can_slide(program, stage)) {
    for (Track& track : stage.indices) track.lo = track.slope > 0 ? track.hi : track.lo;
  }
  for (int k = 0; k < std::ssize(stage.outputs); ++k) {
    widen(model.values[stage.outputs[k]].box,
          compute != nullptr ? touched(compute->writes[k], stage.indices) : stage.indices);
  }
}

void trace_inputs(const Program& program, const GroupModel::Stage& stage, GroupModel& model) {
  const Node& node = program.node(stage.node);
  const Compute* compute = kernel_of(node);
  for (int k = 0; k < std::ssize(stage.inputs); ++k) {
    GroupModel::Value& value = model.values[stage.inputs[k]];
    if (value.producer < 0) continue;
    if (compute != nullptr) {
      widen(value.box, touched(compute->reads[k], stage.indices));
    } else {
      value.last_use = std::max(value.last_use, model.values[stage.outputs[0]].last_use);
    }
    if (const auto need = need_of(program, node, k, stage.indices)) widen(value.need, *need);
  }
}

}  // namespace

TileSpace space_of(const Node& node, const Box& window) {
  TileSpace space{window, Shape::filled(window.rank(), 1), shape_of(window)};
  const Compute* compute = kernel_of(node);
  for (int axis = 0; compute != nullptr && axis < window.rank(); ++axis) {
    space.least[axis] = compute->unsplit[axis] ? space.most[axis] : compute->step[axis];
    if (compute->max_tile[axis] > 0) {
      const std::int64_t most = round_down(compute->max_tile[axis], compute->step[axis]);
      space.most[axis] = std::clamp(most, space.least[axis], space.most[axis]);
    }
  }
  return space;
}

Group lone_group(Program& program, int node_index) {
  const Node& node = program.node(node_index);
  Group group;
  group.nodes = {node_index};
  group.space = space_of(node, window_of(program, node));
  group.kind = kind_of(program, node, group.space.window);
  for (const int output : node.outputs) {
    program.tensors[output].stored = program.demand[output].has_value();
  }
  return group;
}

bool can_slide(const Program& program, const GroupModel::Stage& stage) {
  const Node& node = program.node(stage.node);
  const Compute* compute = kernel_of(node);
  if (compute == nullptr || stage.sink) return false;
  for (std::size_t k = 0; k < node.outputs.size(); ++k) {
    const Shape& shape = program.graph.tensors[node.outputs[k]].shape;
    if (!is_identity(compute->writes[k], shape, compute->domain)) return false;
  }
  return true;
}

GroupModel model_of(const Program& program, const Group& group, Halos halos) {
  GroupModel model;
  model.stages.reserve(group.nodes.size());
  model.values.reserve(group.nodes.size() + 2);
  std::vector<int> tensors;
  tensors.reserve(model.values.capacity());
  for (const int node : group.nodes) add_stage(program, node, model, tensors);
  for (auto stage = model.stages.rbegin(); stage != model.stages.rend(); ++stage) {
    trace_outputs(program, *stage, halos, model);
    trace_inputs(program, *stage, model);
  }
  return model;
}

}  // namespace mullion::detail
