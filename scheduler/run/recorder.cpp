#include "mullion/scheduler/run/recorder.h"

#include <algorithm>

#include "mullion/core/detail/text.h"
#include "mullion/core/detail/view_access.h"
#include "mullion/scheduler/model/staging.h"
#include "mullion/windows/detail/source_boxes.h"

namespace mullion::detail {

void Recorder::reserve(const TiledStep& step) {
  geometry_.reserve(step);
  values_.resize(std::max(values_.size(), step.values.size()));
  for (const Stage& stage : step.stages) {
    sources_.resize(std::max({sources_.size(), stage.inputs.size(), std::size_t{1}}));
  }
  anchors_.resize(sources_.size());
  scattered_.resize(sources_.size());
}

void Recorder::run(const BoundStep& bound, const Worker& worker, const Index& tile, bool follows,
                   Lookahead& lookahead, Recording& recording) {
  geometry_.trace(std::get<TiledStep>(bound.step().work), bound.grid(), worker.plan.graph.tensors,
                  tile, follows);
  run_traced(bound, worker, lookahead, recording);
}

void Recorder::run(const BoundStep& bound, const Worker& worker, const Box& box,
                   Lookahead& lookahead, Recording& recording) {
  geometry_.trace(std::get<TiledStep>(bound.step().work), worker.plan.graph.tensors, box);
  run_traced(bound, worker, lookahead, recording);
}

void Recorder::run_traced(const BoundStep& bound, const Worker& worker, Lookahead& lookahead,
                          Recording& recording) {
  bound_ = &bound;
  step_ = &std::get<TiledStep>(bound.step().work);
  worker_ = &worker;
  lookahead_ = &lookahead;
  recording_ = &recording;
  complete_ = true;
  recording.clear();
  for (int index = 0; index < std::ssize(step_->stages); ++index) {
    const Body& body = step_->stages[index].node->body;
    if (const auto* compute = std::get_if<Compute>(&body)) {
      run_kernel(index, *compute);
    } else {
      run_move(index, std::get<Move>(body).maps[0]);
    }
    recording.stages.push_back({recording.copies.size(), recording.calls.size()});
    if (Observer* observer = worker.options.observer) {
      observer->stage_end(bound.index(), worker.slot, index);
    }
  }
  recording.range = geometry_.range();
  if (complete_) recording.stamp = bound.stamp();
}

AnyView Recorder::reframed(AnyView view, const Box& box) {
  reframe(view, box);
  return view;
}

void Recorder::take(const Nest& nest) {
  nest.run();
  std::vector<Nest>& copies = recording_->copies;
  complete_ = complete_ && copies.size() < copies.capacity();
  if (!complete_) return;
  Nest& kept = copies.emplace_back(nest);
  track(&kept.to, kept.to, target_);
  if (kept.from != nullptr) track(&kept.from, kept.from, anchors_[std::max(kept.source, 0)]);
}

void Recorder::set_source(int source, const Memory& memory) {
  sources_[source] = memory.view;
  anchors_[source] = memory.anchor;
  scattered_[source] = memory.scattered;
}

// All the tiles that replay a recording meet the same runs, and so read from the same views.
void Recorder::aim_source(int source, const Box& read) {
  if (source == Product::fill || scattered_[source].place < 0) return;
  const auto [place, moving] = scattered_[source];
  const Memory memory = in_place(bound_->view_with(place, read), *moving);
  sources_[source] = memory.view;
  anchors_[source] = memory.anchor;
}

// From `sources_`.
void Recorder::copy(const IndexMap& map, const Box& box, const Memory& to, CopyOptions options) {
  target_ = to.anchor;
  const auto is_scattered = [&](const Product& product) {
    return product.source != Product::fill && scattered_[product.source].place >= 0;
  };
  if (std::none_of(map.products.begin(), map.products.end(), is_scattered)) {
    return plan_copy(map, box, to.view, sources_, options, *this);
  }
  for (auto& [product, read] : source_boxes(map, box)) {
    aim_source(product.source, read);
    plan_copy({map.domain, {std::move(product)}}, box, to.view, sources_, options, *this);
  }
}

void Recorder::copy(const Box& box, const Memory& to, const Memory& from, CopyOptions options) {
  if (is_empty(box)) return;
  target_ = to.anchor;
  anchors_[0] = from.anchor;
  take(plan_copy(reframed(to.view, box), reframed(from.view, box), options));
}

void Recorder::copy_border(const BorderMap& border, const Box& box, const Memory& to,
                           const Memory& from) {
  if (is_empty(box)) return;
  set_source(0, from);
  copy(border.map, border.in_domain(box), {reframed(to.view, box), to.anchor},
       {.skip_identity = &to == &from});
}

void Recorder::track(void* field, const void* pointer, const Anchor& anchor) {
  if (anchor.place < 0) return;
  const std::byte* corner = ViewAccess::bytes(bound_->views()[anchor.place]);
  recording_->pointers.push_back({field, static_cast<const std::byte*>(pointer) - corner, anchor});
}

void Recorder::track(Box& field, const MovingBox& box) {
  for (int axis = 0; axis < box.rank(); ++axis) {
    if (geometry_.range().moves(box[axis]))
      recording_->intervals.push_back({&field[axis], box[axis]});
  }
}

// All of a stored tensor, for pointers that move as `box` does.
Recorder::Memory Recorder::in_place(int place, const MovingBox& box) const {
  Memory memory{bound_->views()[place], {place, Index::filled(step_->tile.rank(), 0)}};
  for (int axis = 0; axis < box.rank(); ++axis) {
    if (box[axis].shift == 0 || bound_->grid().counts[box[axis].tile_axis] == 1) continue;
    memory.anchor.tile_bytes[box[axis].tile_axis] +=
        box[axis].shift * memory.view.strides()[axis] * size_of(memory.view.dtype());
  }
  return memory;
}

int Recorder::view_for(const TileValue& value, const MovingBox& box) const {
  if (!bound_->has_several_views(value.place)) return value.place;
  const Shape& shape = worker_->plan.graph.tensors[value.tensor].shape;
  return bound_->view_with(value.place, intersect(box_at(box), box_of(shape)));
}

Recorder::Memory Recorder::stored(const TileValue& value, int view, const MovingBox& box) const {
  Memory memory = in_place(view, box);
  if (bound_->has_several_views(value.place)) memory.scattered = {value.place, &box};
  return memory;
}

Recorder::Memory Recorder::in_scratch(const ScratchBuffer& buffer, int value,
                                      const MovingBox& box) const {
  const TensorInfo& tensor = worker_->plan.graph.tensors[step_->values[value].tensor];
  Memory memory;
  ViewAccess::type(memory.view) = tensor.type;
  ViewAccess::writable(memory.view) = true;
  ViewAccess::box(memory.view) = box_at(box);
  if (is_empty(memory.view.box())) {
    ViewAccess::strides(memory.view) = Index::filled(box.rank(), 1);
    return memory;
  }
  for (int axis = 0; axis < box.rank() || !buffer.reserved(); ++axis) {
    if (buffer.reserved() && box[axis].at.extent() <= buffer.extents[axis]) continue;
    fail(ErrorCode::unsupported, "a fault in Mullion: the plan has no room for ", memory.view.box(),
         " of ", describe(tensor));
  }
  std::byte* start = worker_->scratch + buffer.offset;
  ViewAccess::data(memory.view) =
      start + (-reinterpret_cast<std::uintptr_t>(start) & (buffer.alignment - 1));
  ViewAccess::strides(memory.view) = buffer.strides;
  return memory;
}

bool Recorder::suits(const Memory& memory, const MovingBox& box, bool unit_stride, Alignment rows) {
  const int last = box.rank() - 1;
  const Index& strides = memory.view.strides();
  return !is_staged(unit_stride, rows,
                    {.unit_rows = last < 0 || strides[last] == 1 || box[last].at.extent() <= 1,
                     .aligned = rows.bytes > 0 && is_aligned(memory, box, rows)});
}

bool Recorder::is_aligned(const Memory& memory, const MovingBox& box, Alignment rows) {
  const std::int64_t alignment = rows.bytes;
  const Index& strides = memory.view.strides();
  for (int axis = 0; axis < memory.anchor.tile_bytes.rank(); ++axis) {
    if (memory.anchor.tile_bytes[axis] % alignment != 0) geometry_.range().pin(axis);
  }
  auto bits = reinterpret_cast<std::uintptr_t>(reframed(memory.view, box_at(box)).data());
  for (int axis = 0; axis < rows.row_start(box.rank()); ++axis) {
    if (box[axis].at.extent() > 1) bits |= strides[axis] * size_of(memory.view.dtype());
  }
  return bits % alignment == 0;
}

bool Recorder::is_within(int place, const MovingBox& box, const Access* read) {
  bool within = true;
  for (int axis = 0; axis < box.rank(); ++axis) {
    within &= geometry_.range().keep_inside(box[axis], bound_->usable(place, axis, read));
  }
  return within;
}

}  // namespace mullion::detail
