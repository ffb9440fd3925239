#include "mullion/scheduler/ranks/block_sweep.h"

#include <algorithm>

#include "mullion/scheduler/detail/plan_access.h"
#include "mullion/scheduler/loops/locality.h"

namespace mullion::detail {
namespace {

const TensorInfo& first_state(const LoopPlan& loop) {
  const GraphLists& body = loop.iteration().body;
  return body.tensors[body.inputs[0]];
}

Locality locality_of_step(const LoopPlan& loop) {
  return locality_of(PlanAccess::data(loop.step), loop.iteration().states()).value();
}

// Around a block there is no memory for a kernel to stray into.
bool touches_only_what_it_needs(const Step& step) {
  const std::vector<Stage>& stages = std::get<TiledStep>(step.work).stages;
  return std::all_of(stages.begin(), stages.end(), [](const Stage& stage) {
    const auto* compute = std::get_if<Compute>(&stage.node->body);
    const auto overreads = [](const Access& read) {
      return read.overread != Padding::filled(read.overread.rank(), {});
    };
    return compute == nullptr ||
           (contains(box_of(compute->domain), stage.window) &&
            std::none_of(compute->reads.begin(), compute->reads.end(), overreads));
  });
}

// The first level already reads a skew further than it writes.
void cut_down(SkewedAxis& axis, Interval own, std::int64_t extent, bool periodic) {
  axis.open_before = own.lo > 0 || periodic;
  axis.open_after = own.hi < extent || periodic;
  axis.periodic = false;
  axis.origin = axis.open_before ? round_up(own.lo + axis.skew, axis.grain) : 0;
  const std::int64_t end =
      axis.open_after ? round_down(own.hi - axis.skew, axis.grain) : axis.extent;
  axis.extent = std::max<std::int64_t>(end - axis.origin, 0);
}

}  // namespace

bool may_sweep_blocks(const LoopPlan& loop) {
  if (!loop.blocking) return false;
  const PlanData& step = PlanAccess::data(loop.step);
  const GraphLists& body = loop.iteration().body;
  const auto is_like_first = [&](int state) {
    return body.tensors[state].shape == first_state(loop).shape;
  };
  return step.tensor_bytes == 0 && std::count(loop.aside.begin(), loop.aside.end(), true) == 0 &&
         loop.blocking->axes.rank() == first_state(loop).shape.rank() &&
         std::all_of(body.outputs.begin(), body.outputs.end(), is_like_first) &&
         std::all_of(step.steps.begin(), step.steps.end(), touches_only_what_it_needs);
}

std::optional<LoopPlan> plan_for_block(const LoopPlan& whole, const Box& block) {
  const Shape& shape = first_state(whole).shape;
  const Locality locality = locality_of_step(whole);
  LoopPlan plan = whole;
  for (int a = 0; a < block.rank(); ++a) {
    if (block[a].extent() == shape[a]) continue;
    if (!locality.axes[a].local) return std::nullopt;
    cut_down(plan.blocking->axes[a], block[a], shape[a], locality.axes[a].periodic);
    for (History& history : plan.histories) {
      if (history.ghosts.widths.rank() > 0) history.ghosts.widths[a] = {};
    }
  }
  plan.body_offset = 0;
  for (History& history : plan.histories) {
    const GraphLists& body = whole.iteration().body;
    const Type& type = body.tensors[body.inputs[history.states[0]]].type;
    plan.body_offset = lay_out(history, {{}, type, shape_of(block)}, true, plan.body_offset);
    for (int a = 0; a < block.rank(); ++a) {
      history.offset -= block[a].lo * history.strides[a] * size_of(type.dtype);
    }
  }
  plan.workspace_bytes =
      plan.body_offset + PlanAccess::data(plan.step).least_scratch_bytes * plan.threads;
  return plan;
}

Box swept_box(const LoopPlan& plan, const Box& block, int steps) {
  const int levels = steps * static_cast<int>(PlanAccess::data(plan.step).steps.size());
  Box box = block;
  for (int a = 0; a < box.rank(); ++a) {
    const SkewedAxis& axis = plan.blocking->axes[a];
    const std::int64_t shift = (levels - 1) * axis.skew;
    if (axis.open_before) box[a].lo = axis.origin + shift;
    if (axis.open_after) box[a].hi = axis.origin + axis.extent - shift;
    if (!axis.allows(levels)) box[a] = {};
  }
  return box;
}

double sweep_ns(const LoopPlan& plan, const Box& swept, int steps) {
  const PlanData& step = PlanAccess::data(plan.step);
  const double share = real(volume(swept)) / real(volume(first_state(plan).shape));
  return share * (steps * locality_of_step(plan).ns +
                  traffic_ns(real(step.min_traffic_bytes), step.target));
}

}  // namespace mullion::detail
