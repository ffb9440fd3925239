#include "mullion/scheduler/run/tile_geometry.h"

#include "mullion/core/detail/walk.h"
#include "mullion/windows/detail/access.h"
#include "mullion/windows/detail/pad_map.h"

namespace mullion::detail {
namespace {

// Where a box is, `tiles` further along a tile axis.
Box box_after(const MovingBox& moving, int tile_axis, std::int64_t tiles) {
  Box box;
  for (const Span& span : moving)
    box.push_back(span.after(span.tile_axis == tile_axis ? tiles : 0));
  return box;
}

bool differ_only_on(int axis, const Box& a, const MovingBox& b) {
  for (int other = 0; other < a.rank(); ++other) {
    if (other != axis && a[other] != b[other].at) return false;
  }
  return true;
}

// Of a tensor that is only read, the largest read stands for all.
void note_read(Bounds& largest, const MovingBox& box) {
  if (!largest.any || volume(box_at(box)) > volume(box_at(largest.box))) largest = {true, box};
}

template <class T>
void grow_to(std::vector<T>& list, std::size_t size) {
  if (list.size() < size) list.resize(size);
}

}  // namespace

void TileGeometry::reserve(const TiledStep& step) {
  grow_to(values_, step.values.size());
  grow_to(stages_, step.stages.size());
  grow_to(touches_, step.views);
}

void TileGeometry::trace(const TiledStep& step, const TileGrid& grid,
                         std::span<const TensorInfo> tensors, const Index& tile, bool follows) {
  step_ = &step;
  tensors_ = tensors;
  if (follows) remember_last_tile(tile);
  start(grid, tile);
  trace_stages(follows);
}

void TileGeometry::trace(const TiledStep& step, std::span<const TensorInfo> tensors,
                         const Box& box) {
  step_ = &step;
  tensors_ = tensors;
  Box corners;
  tile_ = {};
  for (int axis = 0; axis < box.rank(); ++axis) {
    const Interval window = step.counts[axis] == 1 ? box[axis] : step.window[axis];
    corners.push_back({window.lo, window.hi - box[axis].extent() + 1});
    tile_.push_back({box[axis], axis, 1});
  }
  range_ = TileRange(corner_of(box), corners);
  trace_stages(false);
}

void TileGeometry::trace_stages(bool follows) {
  const TiledStep& step = *step_;
  for (std::size_t index = 0; index < step.values.size(); ++index) {
    values_[index].need.any = values_[index].held.any = false;
  }
  if (step.slide_axis >= 0 && !follows) range_.pin(step.slide_axis);
  for (int index = static_cast<int>(step.stages.size()) - 1; index >= 0; --index) {
    Stage& stage = stages_[index];
    stage.had_indices = follows && stage.indices.any;
    stage.indices.any = false;
    stage.kept_axis = -1;
    if (step.stages[index].sink) widen(stage.indices, tile_);
    const Node& node = *step.stages[index].node;
    if (const auto* compute = std::get_if<Compute>(&node.body)) {
      trace_writes(index, *compute);
      if (stage.runs && stage.had_indices && step.stages[index].slides) keep_overlap(index);
      if (step.stages[index].slides && !is_steady(index)) range_.pin(step.slide_axis);
      if (stage.runs) trace_reads(index, *compute);
    } else {
      trace_move(index, std::get<Move>(node.body).maps[0]);
    }
  }
}

void TileGeometry::remember_last_tile(const Index& tile) {
  const int axis = step_->slide_axis;
  const std::int64_t tiles = tile[axis] - 1 - range_.tile()[axis];
  for (int index = 0; index < std::ssize(step_->stages); ++index) {
    if (!step_->stages[index].slides || !stages_[index].indices.any) continue;
    stages_[index].last_indices = box_after(stages_[index].indices.box, axis, tiles);
    for (const int output : step_->stages[index].outputs) {
      values_[output].was_held = box_after(values_[output].held.box, axis, tiles);
    }
  }
}

void TileGeometry::start(const TileGrid& grid, const Index& tile) {
  Box whole_tiles;
  tile_ = {};
  for (int axis = 0; axis < tile.rank(); ++axis) {
    const Interval window = grid.window[axis];
    const std::int64_t extent = grid.tile[axis];
    const std::int64_t lo = window.lo + tile[axis] * extent;
    const bool whole = extent <= window.hi - lo;
    whole_tiles.push_back(whole ? Interval{0, window.extent() / extent}
                                : Interval{tile[axis], tile[axis] + 1});
    tile_.push_back({{lo, whole ? lo + extent : window.hi}, axis, extent});
  }
  range_ = TileRange(tile, whole_tiles);
}

void TileGeometry::widen(Bounds& bounds, const MovingBox& box) {
  if (!bounds.any) {
    bounds.any = true;
    bounds.box = box;
    return;
  }
  for (int axis = 0; axis < box.rank(); ++axis) {
    range_.move_together(bounds.box[axis], box[axis]);
    bounds.box[axis].at = hull(bounds.box[axis].at, box[axis].at);
  }
}

MovingBox TileGeometry::touched(const Access& access, const MovingBox& indices) {
  MovingBox box;
  if (access.find) {  // Nothing says how its box moves.
    for (const Span& span : indices) range_.pin(span);
    for (const Interval span : detail::touched(access, box_at(indices))) box.push_back({span});
    return box;
  }
  for (const Axis& axis : access.axes) {
    if (axis.domain_axis < 0) {
      box.push_back({{axis.offset, axis.offset + axis.size}});
      continue;
    }
    const Span& span = indices[axis.domain_axis];
    Span read = range_.follow(span, axis.unclipped(span.at), axis.scale, axis.divisor);
    if (axis.clipped_to > 0 && !range_.keep_inside(read, {0, axis.clipped_to})) {
      read.at = axis.over(span.at);
    }
    box.push_back(read);
  }
  return box;
}

MovingBox TileGeometry::writers(const Compute& compute, int output, const MovingBox& need,
                                const Box& window) {
  const Access& write = compute.writes[output];
  const Box exact = round_outwards(writers_of(write, box_at(need), compute.domain), compute.step);
  MovingBox indices;
  for (const Interval span : window) indices.push_back({span});
  for (int a = 0; a < need.rank(); ++a) {
    const int d = write.axes[a].domain_axis;
    if (d < 0 || compute.unsplit[d]) continue;
    const std::int64_t step = compute.step[d];
    indices[d] = range_.follow(need[a], exact[d], write.axes[a].divisor, write.axes[a].scale);
    if (indices[d].shift % step != 0) range_.pin(indices[d]);
  }
  return indices;
}

void TileGeometry::trace_writes(int index, const Compute& compute) {
  const detail::Stage& planned = step_->stages[index];
  Stage& stage = stages_[index];
  for (int k = 0; k < std::ssize(planned.outputs); ++k) {
    const Bounds& need = values_[planned.outputs[k]].need;
    if (need.any) widen(stage.indices, writers(compute, k, need.box, planned.window));
  }
  stage.runs = stage.indices.any;
  if (!stage.runs) return;
  stage.fresh = stage.indices.box;
  for (int k = 0; k < std::ssize(planned.outputs); ++k) {
    Touch& touch = touches_[planned.output_view(k)];
    touch.all = {true, touched(compute.writes[k], stage.indices.box)};
    if (planned.sink) touch.live = touched(compute.writes[k], tile_);
    widen(values_[planned.outputs[k]].held, touch.all.box);
  }
}

// A sliding stage writes element i at index i.
void TileGeometry::keep_overlap(int index) {
  const detail::Stage& planned = step_->stages[index];
  Stage& stage = stages_[index];
  const Box& last = stage.last_indices;
  int axis = 0;
  while (axis < last.rank() - 1 && !differ_only_on(axis, last, stage.fresh)) ++axis;
  if (axis >= last.rank() - 1) return;
  Interval& fresh = stage.fresh[axis].at;
  if (fresh.lo < last[axis].lo || fresh.lo >= last[axis].hi) return;
  for (const int output : planned.outputs) {
    if (!differ_only_on(axis, values_[output].was_held, values_[output].held.box)) return;
  }
  stage.kept_axis = axis;
  fresh.lo = std::min(last[axis].hi, fresh.hi);
  stage.runs = !fresh.is_empty();
  for (int k = 0; k < std::ssize(planned.outputs); ++k) {
    touches_[planned.output_view(k)].all.box[axis].at = fresh;
  }
}

// Whether the stage leaves behind just what it found, one tile further on.
bool TileGeometry::is_steady(int index) const {
  const Stage& stage = stages_[index];
  if (!stage.indices.any || !stage.had_indices) return stage.indices.any == stage.had_indices;
  for (const int output : step_->stages[index].outputs) {
    const Value& value = values_[output];
    if (box_after(value.held.box, step_->slide_axis, -1) != value.was_held) return false;
  }
  return box_after(stage.indices.box, step_->slide_axis, -1) == stage.last_indices;
}

void TileGeometry::touch_inputs(int index, const Compute& compute, const MovingBox& indices) {
  const detail::Stage& planned = step_->stages[index];
  MovingBox inside = indices;
  bool overruns = false;
  for (int axis = 0; axis < inside.rank(); ++axis) {
    if (range_.keep_inside(inside[axis], {0, compute.domain[axis]})) continue;
    inside[axis].at.hi = compute.domain[axis];
    overruns = true;
  }
  for (int k = 0; k < std::ssize(planned.inputs); ++k) {
    const Access& read = compute.reads[k];
    Touch& touch = touches_[planned.first_view + k];
    if (read.find) expect_nested(*planned.node, read, box_at(indices), planned.window);
    touch.all.box = touched(read, indices);
    touch.live = overruns ? touched(read, inside) : touch.all.box;
    touch.all.any = true;
    for (int axis = 0; axis < touch.live.rank(); ++axis) {
      Interval& at = touch.all.box[axis].at;
      at = {at.lo - read.overread[axis].before, at.hi + read.overread[axis].after};
      touch.all.any = touch.all.any && !at.is_empty();
    }
  }
}

void TileGeometry::trace_reads(int index, const Compute& compute) {
  const detail::Stage& planned = step_->stages[index];
  touch_inputs(index, compute, stages_[index].fresh);
  for (int k = 0; k < std::ssize(planned.inputs); ++k) {
    const Access& read = compute.reads[k];
    const Touch& touch = touches_[planned.first_view + k];
    const int input = planned.inputs[k].value;
    if (!touch.all.any) continue;
    if (step_->values[input].producer < 0) {
      note_read(values_[input].held, touch.all.box);
      continue;
    }
    widen(values_[input].held, touch.all.box);
    const Shape& shape = tensors_[step_->values[input].tensor].shape;
    MovingBox need = touch.live;
    for (int axis = 0; axis < need.rank(); ++axis) {
      if (range_.keep_inside(need[axis], {0, shape[axis]})) continue;
      need[axis].at = through_border(need[axis].at, shape[axis], read.modes[axis]);
    }
    if (!is_empty(box_at(need))) widen(values_[input].need, need);
  }
}

MovingBox TileGeometry::narrow_to(int index, const Compute& compute, const Box& part) {
  const detail::Stage& planned = step_->stages[index];
  MovingBox indices = stages_[index].fresh;
  for (int axis = 0; axis < indices.rank(); ++axis) indices[axis].at = part[axis];
  touch_inputs(index, compute, indices);
  for (int k = 0; k < std::ssize(planned.outputs); ++k) {
    touches_[planned.output_view(k)].all.box = touched(compute.writes[k], indices);
  }
  return indices;
}

// How fast the source index moves, for as long as `span` meets the same runs in the same way.
Span TileGeometry::follow_runs(const MapAxis& axis, const Span& span, std::int64_t extent) {
  std::optional<Span> source;
  for (const Run& run : axis.runs) {
    if (!range_.moves(span)) return {};
    const Interval all = run.span();
    if (all.hi <= span.at.lo) {
      range_.keep_inside(span, {all.hi, extent});
    } else if (all.lo >= span.at.hi) {
      range_.keep_inside(span, {0, all.lo});
    } else if (range_.keep_inside(span, all)) {
      const Span moved = run.repeats == 1
                             ? range_.follow(span, {}, run.step)
                             : range_.follow(range_.follow(span, {}, 1, run.period), {}, run.drift);
      if (source && source->shift != moved.shift) range_.pin(span);
      source = moved;
    }
  }
  return source.value_or(Span{});
}

void TileGeometry::trace_move(int index, const IndexMap& map) {
  const detail::Stage& planned = step_->stages[index];
  Stage& stage = stages_[index];
  Value& output = values_[planned.outputs[0]];
  if (output.need.any) widen(stage.indices, output.need.box);
  stage.runs = stage.indices.any;
  if (!stage.runs) return;
  stage.fresh = stage.indices.box;
  touches_[planned.output_view(0)].all = stage.indices;
  widen(output.held, stage.fresh);
  for (int k = 0; k < std::ssize(planned.inputs); ++k) {
    touches_[planned.first_view + k].all.any = false;
  }

  const Box box = box_at(stage.fresh);
  for (const Product& product : map.products) {
    const std::optional<Box> read = source_box(product, box);
    MovingBox need;
    for (const Interval span : read.value_or(Box{})) need.push_back({span});
    for (int d = 0; d < box.rank(); ++d) {
      const Span moved = follow_runs(product.axes[d], stage.fresh[d], map.domain[d]);
      const int axis = product.axes[d].source_axis;
      if (axis < 0 || axis >= need.rank() || moved.shift == 0) continue;
      range_.pin(need[axis]);  // A span follows one tile axis: the innermost.
      need[axis] = {need[axis].at, moved.tile_axis, moved.shift};
    }
    if (!read || product.source == Product::fill) continue;
    widen(touches_[planned.first_view + product.source].all, need);
    const int input = planned.inputs[product.source].value;
    if (step_->values[input].producer >= 0) {
      widen(values_[input].need, need);
      // Its producer may hold a box that stays where it is, such as an unsplit axis.
      widen(values_[input].held, need);
    } else {
      note_read(values_[input].held, need);
    }
  }
}

}  // namespace mullion::detail
