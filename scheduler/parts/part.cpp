#include "mullion/scheduler/parts/part.h"

#include <algorithm>

#include "mullion/windows/detail/source_boxes.h"

namespace mullion::detail {
namespace {

// All the corners of six periodic axes. A longer list becomes its hull.
constexpr std::size_t most_listed_boxes = 64;

const Shape& shape_written_by(const PlanData& plan, const Stage& stage) {
  return plan.graph.tensors[stage.node->outputs[0]].shape;
}

// The indices of a stage that write a box of one of its outputs.
Box indices_writing(const PlanData& plan, const Stage& stage, int output, const Box& box) {
  if (const auto* compute = std::get_if<Compute>(&stage.node->body)) {
    return writers_of(compute->writes[output], box, compute->domain);
  }
  return reshape_box(box, shape_written_by(plan, stage),
                     std::get<Move>(stage.node->body).maps[0].domain);
}

Box box_written(const PlanData& plan, const Stage& stage, int output, const Box& window) {
  const Shape& shape = plan.graph.tensors[stage.node->outputs[output]].shape;
  if (const auto* compute = std::get_if<Compute>(&stage.node->body)) {
    return intersect(touched(compute->writes[output], window), box_of(shape));
  }
  return reshape_box(window, std::get<Move>(stage.node->body).maps[0].domain, shape);
}

// Calls visit(stage, output, tensor) for each tensor that the step stores.
template <class Visit>
void for_each_stored(const TiledStep& step, const Visit& visit) {
  for (const Stage& stage : step.stages) {
    for (int k = 0; stage.sink && k < std::ssize(stage.outputs); ++k) {
      const TileValue& value = step.values[stage.outputs[k]];
      if (value.place >= 0) visit(stage, k, value.tensor);
    }
  }
}

Box round_to_grain(const TiledStep& step, Box box) {
  for (int axis = 0; axis < box.rank(); ++axis) {
    const auto [lo, hi] = step.window[axis];
    const std::int64_t grain = step.grain[axis];
    const std::int64_t end = round_down(box[axis].hi - lo - 1, grain);
    box[axis] = {lo + round_down(std::max(box[axis].lo, lo) - lo, grain),
                 lo + end + std::min(grain, hi - lo - end)};
  }
  return box;
}

// The least window around `box` that the step can run on. A reshape writes a box of its domain,
// which must be a box of its result too.
Box allowed_window(const PlanData& plan, const TiledStep& step, Box box) {
  for (int round = 0; round < 4; ++round) {
    const Box window = box = round_to_grain(step, box);
    for_each_stored(step, [&](const Stage& stage, int, int) {
      if (!std::holds_alternative<Move>(stage.node->body)) return;
      box = hull(box, indices_writing(plan, stage, 0, box_written(plan, stage, 0, box)));
    });
    if (box == window) return window;
  }
  return step.window;
}

}  // namespace

std::vector<bool> given_to_every_part(const PlanData& plan) {
  std::vector<bool> given(plan.graph.tensors.size());
  for (const Root& root : plan.roots) {
    if (root.kind == Root::Kind::input || root.kind == Root::Kind::constant)
      given[root.tensor] = true;
  }
  return given;
}

Box hull_of(std::span<const Box> boxes) {
  Box all = boxes[0];
  for (const Box& box : boxes) all = hull(all, box);
  return all;
}

void subtract(std::vector<Box>& boxes, const Box& hole) {
  for (Box box : std::exchange(boxes, {})) {
    if (is_empty(intersect(box, hole))) {
      boxes.push_back(box);
      continue;
    }
    for (int axis = 0; axis < box.rank(); ++axis) {
      const Interval all = box[axis];
      for (const Interval side :
           {Interval{all.lo, hole[axis].lo}, Interval{hole[axis].hi, all.hi}}) {
        box[axis] = side;
        if (!side.is_empty()) boxes.push_back(box);
      }
      box[axis] = intersect(all, hole[axis]);
    }
  }
}

double needed_bytes(const PlanData& plan, const Part& part, int tensor) {
  double bytes = 0;
  for (const Box& box : part.needs[tensor]) bytes += real(bytes_of(plan, tensor, box));
  return bytes;
}

bool may_be_barrier(const Part& whole, int tensor) {
  const auto is_it = [&](const TensorBox& wanted) { return wanted.tensor == tensor; };
  return !whole.given[tensor] && !whole.needs[tensor].empty() &&
         std::none_of(whole.wanted.begin(), whole.wanted.end(), is_it);
}

double Part::ns() const {
  double all = 0;
  for (const Run& run : runs) all += run.ns;
  return all;
}

PartTracer::PartTracer(const PlanData& plan) : plan_(plan) {
  for (const Step& step : plan.steps) {
    if (const auto* tiled = std::get_if<TiledStep>(&step.work)) geometry_.reserve(*tiled);
  }
}

// Boxes that overlap are joined, and so are those that make a box together.
void PartTracer::add(std::vector<Box>& boxes, Box box) const {
  if (is_empty(box)) return;
  const auto joins = [&](const Box& other) {
    return !is_empty(intersect(box, other)) ||
           volume(hull(box, other)) - volume(box) == volume(other);
  };
  for (auto other = boxes.begin();
       (other = std::find_if(boxes.begin(), boxes.end(), joins)) != boxes.end();) {
    box = hull(box, *other);
    boxes.erase(other);
  }
  boxes.push_back(box);
  if (boxes.size() > most_boxes_) boxes = {hull_of(boxes)};
}

std::vector<Box> PartTracer::windows_of(const Step& step, const Part& part) const {
  const TiledStep& tiled = std::get<TiledStep>(step.work);
  std::vector<Box> windows;
  for_each_stored(tiled, [&](const Stage& stage, int output, int tensor) {
    if (part.given[tensor]) return;
    for (const Box& box : part.needs[tensor]) {
      add(windows, indices_writing(plan_, stage, output, box));
    }
  });
  // Windows may meet as they grow, and their hull may have to grow again.
  for (bool grown = true; std::exchange(grown, false);) {
    for (const Box& window : std::exchange(windows, {})) {
      const std::size_t before = windows.size();
      add(windows, allowed_window(plan_, tiled, window));
      grown |= windows.size() <= before;
    }
  }
  return windows;
}

void PartTracer::need(Part& part, int step, int tensor, const Box& box) {
  add(part.needs[tensor], box);
  last_readers_[tensor] = std::max(last_readers_[tensor], step);
}

void PartTracer::trace_reads(Part& part, int index, const Box& window) {
  const TiledStep& step = std::get<TiledStep>(plan_.steps[index].work);
  const TileGrid grid{window, shape_of(window), Shape::filled(window.rank(), 1)};
  geometry_.trace(step, grid, plan_.graph.tensors, Index::filled(window.rank(), 0), false);
  for (int s = 0; s < std::ssize(step.stages); ++s) {
    const Stage& stage = step.stages[s];
    if (!geometry_.stage(s).runs) continue;
    const auto need_of_input = [&](int input, const Box& box) {
      const TileValue& value = step.values[stage.inputs[input].value];
      if (value.producer < 0 && value.place >= 0) need(part, index, value.tensor, box);
    };
    if (const auto* move = std::get_if<Move>(&stage.node->body)) {
      for (const SourceBox& read : source_boxes(move->maps[0], box_at(geometry_.stage(s).fresh))) {
        if (read.product.source != Product::fill) need_of_input(read.product.source, read.box);
      }
      continue;
    }
    for (int k = 0; k < std::ssize(stage.inputs); ++k) {
      const TileGeometry::Touch& touch = geometry_.touch(stage.first_view + k);
      const Box live = box_at(touch.live);
      const Box inside = intersect(live, box_of(plan_.graph.tensors[stage.node->inputs[k]].shape));
      need_of_input(k, inside);
      const BorderMap* border = stage.inputs[k].border.get();
      if (border == nullptr || inside == live) continue;
      for (const SourceBox& read : source_boxes(border->map, border->in_domain(live))) {
        if (read.product.source != Product::fill) need_of_input(k, read.box);
      }
    }
  }
}

// A loop runs whole or not at all.
void PartTracer::trace_loop(Part& part, int index) {
  const Step& step = plan_.steps[index];
  const auto is_needed = [&](int tensor) {
    return !part.given[tensor] && !part.needs[tensor].empty();
  };
  if (std::none_of(step.outputs.begin(), step.outputs.end(), is_needed)) return;
  part.runs.push_back({index, {}, static_cast<int>(part.patches.size()), step.ns});
  for (const int tensor : step.outputs) {
    part.patches.push_back({tensor, box_of(plan_.graph.tensors[tensor].shape),
                            std::max(index, part.given[tensor] ? 0 : last_readers_[tensor])});
  }
  for (const int tensor : step.nodes[0]->inputs)
    need(part, index, tensor, box_of(plan_.graph.tensors[tensor].shape));
}

Part PartTracer::trace(std::span<const TensorBox> wanted, const std::vector<bool>& given,
                       Needs needs) {
  most_boxes_ = needs == Needs::hulls ? 1 : most_listed_boxes;
  last_readers_.assign(given.size(), 0);
  Part part;
  part.given = given;
  part.needs.resize(given.size());
  for (const TensorBox& one : wanted) {
    if (is_empty(one.box)) continue;
    part.wanted.push_back(one);
    add(part.needs[one.tensor], one.box);
  }
  for (int index = static_cast<int>(plan_.steps.size()) - 1; index >= 0; --index) {
    const Step& step = plan_.steps[index];
    if (std::holds_alternative<LoopStep>(step.work)) {
      trace_loop(part, index);
      continue;
    }
    const TiledStep& tiled = std::get<TiledStep>(step.work);
    for (const Box& window : windows_of(step, part)) {
      const double share = real(volume(window)) / real(volume(tiled.window));
      part.runs.push_back({index, window, static_cast<int>(part.patches.size()), step.ns * share});
      for_each_stored(tiled, [&](const Stage& stage, int output, int tensor) {
        part.patches.push_back({tensor, box_written(plan_, stage, output, window),
                                std::max(index, given[tensor] ? 0 : last_readers_[tensor])});
      });
      trace_reads(part, index, window);
    }
  }
  std::reverse(part.runs.begin(), part.runs.end());
  return part;
}

}  // namespace mullion::detail
