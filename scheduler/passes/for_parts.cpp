// The passes that plans for whole runs leave out.
#include <algorithm>

#include "mullion/scheduler/passes/passes.h"
#include "mullion/scheduler/run/starts.h"
#include "mullion/windows/detail/access.h"

namespace mullion::detail {
namespace {

Index clamped_corner(const AnyView& starts, const Shape& outer, const Shape& inner) {
  Index corner;
  for (int axis = 0; axis < outer.rank(); ++axis) {
    corner.push_back(clamped_start(starts, axis, outer[axis] - inner[axis]));
  }
  return corner;
}

Kernel dynamic_slice_kernel(const Shape& source, const Shape& slice) {
  AccessWindow window;
  for (int axis = 0; axis < slice.rank(); ++axis) {
    window.push_back(AxisWindow::relative(0, source[axis] - slice[axis]));
  }
  Kernel kernel{.reads = {{window}, {whole(1)}}};
  kernel.run = [source, slice](const Call& call) {
    const Index corner = clamped_corner(call.inputs[1], source, slice);
    copy(call.outputs[0], call.inputs[0].tile(corner, call.outputs[0].shape()));
  };
  return kernel;
}

Kernel dynamic_update_kernel(const Shape& target, const Shape& update) {
  Kernel kernel{.reads = {{}, {whole(update.rank())}, {whole(1)}}};
  kernel.run = [target, update](const Call& call) {
    copy(call.outputs[0], call.inputs[0]);
    const AnyView placed = call.inputs[1].placed_at(clamped_corner(call.inputs[2], target, update));
    const Box both = intersect(placed.box(), call.tile);
    if (!is_empty(both)) copy(call.outputs[0].crop(both), placed.crop(both));
  };
  return kernel;
}

// Whether some tile reads at both ends of an axis of the input, and not between them.
bool reads_across_seam(const Program& program, const Node& node, int input) {
  const Box& window = window_of(program, node);
  const Shape& shape = program.graph.tensors[node.inputs[input]].shape;
  if (const Compute* compute = kernel_of(node)) {
    const Padding reach = reach_outside(touched(compute->reads[input], window), shape);
    for (int axis = 0; axis < shape.rank(); ++axis) {
      if (compute->reads[input].modes[axis] == Mode::wrap && reach[axis] != Margin{}) return true;
    }
    return false;
  }
  const auto need = need_of(program, node, input, tile_footprint(window));
  return need && std::any_of(need->begin(), need->end(), [](const Track& track) {
           return track.tile_axis >= 0 && 2 * (track.hi - track.lo) > real(track.limit.extent());
         });
}

}  // namespace

void lower_dynamic_ops(Program& program) {
  if (!program.plan.for_parts) return;
  const std::vector<TensorInfo>& tensors = program.graph.tensors;
  for (std::shared_ptr<const Node>& node : program.graph.nodes) {
    const bool slices = std::holds_alternative<DynamicSlice>(node->body);
    if (!slices && !std::holds_alternative<DynamicUpdate>(node->body)) continue;
    std::vector<const TensorInfo*> inputs;
    for (const int input : node->inputs) inputs.push_back(&tensors[input]);
    const TensorInfo& result = tensors[node->outputs[0]];
    Kernel kernel = slices ? dynamic_slice_kernel(inputs[0]->shape, result.shape)
                           : dynamic_update_kernel(result.shape, inputs[1]->shape);
    kernel.name = node->op;
    kernel.writes = {{result.type, result.shape}};
    kernel.options.unit_stride = false;
    kernel.options.cost = traffic_ns(2 * size_of(result.type.dtype), program.plan.target);
    auto lowered = std::make_shared<Node>(*node);
    lowered->body = resolve(std::move(kernel), inputs);
    node = std::move(lowered);
  }
}

// A tile holds one box of each tensor that its group computes, but may read several of a stored
// one.
void cut_at_seams(Program& program) {
  if (!program.plan.only_tiles) return;
  for (const std::shared_ptr<const Node>& node : program.graph.nodes) {
    for (int k = 0; k < std::ssize(node->inputs); ++k) {
      const int input = node->inputs[k];
      if (program.graph.tensors[input].producer >= 0 && reads_across_seam(program, *node, k)) {
        program.tensors[input].cut = true;
      }
    }
  }
}

}  // namespace mullion::detail
