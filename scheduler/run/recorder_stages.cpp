// What the recorder does for one stage: where its operands lie, and its calls or its copy.
#include <algorithm>
#include <cstring>

#include "mullion/core/detail/view_access.h"
#include "mullion/core/detail/walk.h"
#include "mullion/scheduler/model/strips.h"
#include "mullion/scheduler/run/recorder.h"

namespace mullion::detail {
namespace {

bool same_box(const MovingBox& a, const MovingBox& b) {
  return std::equal(a.begin(), a.end(), b.begin(),
                    [](const Span& x, const Span& y) { return x.at == y.at; });
}

// Shifts a view of scratch by less than a cache line, so that its n-th element starts one.
void align_element(AnyView& view, std::int64_t n) {
  ViewAccess::data(view) =
      ViewAccess::bytes(view) + floor_mod(-n * size_of(view.dtype()), cache_line);
}

void move_bytes(const Nest& nest, std::byte* to, const std::byte* from) {
  std::memmove(to, from, nest.width);
}

// The element that fills the box. It lies in the plan, and is only read.
void* constant_at(const IndexMap& map, const Box& box) {
  const auto product = std::find_if(map.products.begin(), map.products.end(),
                                    [&](const Product& p) { return covered(p, box) > 0; });
  return const_cast<std::uint64_t*>(&product->fill_bits);
}

}  // namespace

// The first element that is written starts a cache line.
void Recorder::hold_in_scratch(int stage, int output) {
  const int value = step_->stages[stage].outputs[output];
  const Bounds& held = geometry_.value(value).held;
  if (!held.any) return;
  AnyView& view = (values_[value] = in_scratch(step_->values[value].scratch, value, held.box)).view;
  if (!geometry_.stage(stage).indices.any || view.rank() == 0) return;
  const MovingBox& written = geometry_.touch(step_->stages[stage].output_view(output)).all.box;
  std::int64_t lead = 0;  // The rows of a sliding stage must not shift sideways.
  for (int axis = step_->stages[stage].slides ? view.rank() - 1 : 0; axis < view.rank(); ++axis) {
    lead += (written[axis].at.lo - held.box[axis].at.lo) * view.strides()[axis];
  }
  align_element(view, lead);
}

// Moves what the tile before has computed to where this one expects it.
void Recorder::keep_rows(int stage, int value) {
  const TileGeometry::Stage& traced = geometry_.stage(stage);
  const int axis = traced.kept_axis;
  const AnyView& view = values_[value].view;
  const std::int64_t row_bytes = view.strides()[axis] * size_of(view.dtype());
  const std::int64_t distance = view.box()[axis].lo - geometry_.value(value).was_held[axis].lo;
  if (distance == 0) return;
  const Interval kept{traced.indices.box[axis].at.lo, traced.fresh[axis].at.lo};
  Box corners = view.box();
  corners[axis].lo = kept.lo;
  for (int a = axis; a < view.rank(); ++a) corners[a].hi = corners[a].lo + 1;
  target_ = anchors_[0] = {};
  for_each_index(corners, [&](const Index& corner) {
    Nest nest{.to = address(view, corner), .loop = move_bytes, .width = kept.extent() * row_bytes};
    nest.from = nest.to + distance * row_bytes;
    take(nest);
  });
}

// A tile writes straight into a stored tensor only if it touches no other tile's part.
bool Recorder::write_in_place(int stage, int output, const Compute& compute) {
  const int index = step_->stages[stage].outputs[output];
  const TileValue& value = step_->values[index];
  if (value.place < 0) return false;
  const MovingBox& held = geometry_.value(index).held.box;
  values_[index] = in_place(value.place, held);
  return same_box(held, geometry_.touch(step_->stages[stage].output_view(output)).live) &&
         is_within(value.place, held, nullptr) &&
         suits(values_[index], held, value.unit_stride, alignment_of(compute));
}

void Recorder::write_back(int stage, int output) {
  const int index = step_->stages[stage].outputs[output];
  const TileValue& value = step_->values[index];
  if (value.place < 0 || values_[index].anchor.place >= 0) return;
  const MovingBox& own = geometry_.touch(step_->stages[stage].output_view(output)).live;
  const Memory to = in_place(value.place, own);
  for (int axis = 0; axis < own.rank(); ++axis) {
    geometry_.range().keep_inside(own[axis], to.view.box()[axis]);
  }
  copy(intersect(box_at(own), to.view.box()), to, values_[index], {.streaming = streams(value)});
}

Recorder::Memory Recorder::read(int stage, int input, const Compute& compute) {
  const Operand& operand = step_->stages[stage].inputs[input];
  const TileValue& value = step_->values[operand.value];
  const auto& [all, live] = geometry_.touch(step_->stages[stage].first_view + input);
  if (!all.any) return in_scratch(operand.staging, operand.value, all.box);
  Memory from;
  if (value.producer >= 0) {
    from = values_[operand.value];
  } else if (value.place >= 0) {
    const int view = view_for(value, live);
    from = stored(value, view, all.box);
    const KernelOptions& options = compute.kernel.options;
    if (is_within(view, all.box, &compute.reads[input]) &&
        suits(from, all.box, options.unit_stride, alignment_of(compute))) {
      return from;
    }
  }
  const Shape& shape = worker_->plan.graph.tensors[value.tensor].shape;
  bool inside = true;
  for (int axis = 0; axis < live.rank(); ++axis) {
    inside &= geometry_.range().keep_inside(live[axis], {0, shape[axis]});
  }
  if (value.producer >= 0 && !operand.staging.reserved()) {
    if (!inside && operand.border) copy_border(*operand.border, box_at(live), from, from);
    return from;
  }
  Memory staged = in_scratch(operand.staging, operand.value, all.box);
  if (compute.kernel.options.alignment == 0) {
    std::int64_t lead = 0;  // To the first element inside the tensor.
    for (int axis = 0; axis < live.rank(); ++axis) {
      lead -= std::min<std::int64_t>(all.box[axis].at.lo, 0) * staged.view.strides()[axis];
    }
    align_element(staged.view, lead);
  }
  if (operand.border && !inside) {
    copy_border(*operand.border, box_at(live), staged, from);
  } else {
    copy(box_at(live), staged, from, {});
  }
  return staged;
}

AnyView& Recorder::pass(const Memory& memory, const MovingBox& box) {
  AnyView& view = recording_->views.emplace_back(memory.view);
  reframe(view, box_at(box));
  if (view.rank() > 0 && view.box().back().extent() == 1) ViewAccess::strides(view).back() = 1;
  track(&ViewAccess::data(view), view.data(), memory.anchor);
  track(ViewAccess::box(view), box);
  return view;
}

void Recorder::call_kernel(int stage, const Compute& compute, const MovingBox& indices,
                           std::uint64_t streaming) {
  const Stage& planned = step_->stages[stage];
  const AnyView* views = recording_->views.data() + recording_->views.size();
  for (int k = 0; k < std::ssize(planned.inputs); ++k) {
    const MovingBox& box = geometry_.touch(planned.first_view + k).all.box;
    ViewAccess::writable(pass(read(stage, k, compute), box)) = false;
  }
  for (int k = 0; k < std::ssize(planned.outputs); ++k) {
    pass(values_[planned.outputs[k]], geometry_.touch(planned.output_view(k)).all.box);
  }
  auto& [copies_before, call] = recording_->calls.emplace_back();
  copies_before = recording_->copies.size();
  call.tile = box_at(indices);
  track(call.tile, indices);
  call.inputs = {views, planned.inputs.size()};
  call.outputs = {views + planned.inputs.size(), planned.outputs.size()};
  call.scratch = {worker_->scratch + planned.scratch_offset,
                  static_cast<std::size_t>(compute.kernel.options.scratch_bytes)};
  if (planned.state >= 0) call.state = worker_->states[planned.state].get();
  if (step_->fetches_ahead) call.lookahead = lookahead_;
  call.streaming = streaming;
  worker_->call(*planned.node, compute.kernel, call);
}

// Where the stage can read its stored inputs in place; or all its indices, if that does not pay.
Box Recorder::interior_of(int stage, const Compute& compute) const {
  const Stage& planned = step_->stages[stage];
  const Box indices = box_at(geometry_.stage(stage).fresh);
  Box inside = indices;
  for (int k = 0; k < std::ssize(planned.inputs); ++k) {
    const TileValue& value = step_->values[planned.inputs[k].value];
    if (value.producer >= 0 || value.place < 0 || !planned.inputs[k].border) continue;
    const int view = view_for(value, geometry_.touch(planned.first_view + k).live);
    if (bound_->views()[view].strides().back() != 1) return indices;
    const Access& read = compute.reads[k];
    for (int a = 0; a < read.axes.rank(); ++a) {
      const Axis& axis = read.axes[a];
      if (axis.domain_axis < 0) continue;
      const auto [lo, hi] = bound_->usable(view, a, &read);
      Interval& span = inside[axis.domain_axis];
      const auto [before, after] = read.overread[a];
      span = intersect(span, {axis.first_reaching(Wide{lo} + before),
                              axis.first_reaching(Wide{hi} - after - axis.size + 1)});
    }
  }
  return choose_interior(indices, inside, compute,
                         size_of(values_[planned.outputs[0]].view.dtype()));
}

void Recorder::run_kernel(int stage, const Compute& compute) {
  const Stage& planned = step_->stages[stage];
  const TileGeometry::Stage& traced = geometry_.stage(stage);
  std::uint64_t streaming = 0;
  for (int k = 0; k < std::ssize(planned.outputs); ++k) {
    if (!write_in_place(stage, k, compute)) {
      hold_in_scratch(stage, k);
    } else if (streams(step_->values[planned.outputs[k]]) && k < 64) {
      streaming |= std::uint64_t{1} << k;
    }
    if (traced.kept_axis >= 0) keep_rows(stage, planned.outputs[k]);
  }
  if (!traced.runs) return;
  if (planned.parts == 1) {
    call_kernel(stage, compute, traced.fresh, streaming);
  } else {
    for_each_part(box_at(traced.fresh), interior_of(stage, compute), [&](const Box& part) {
      call_kernel(stage, compute, geometry_.narrow_to(stage, compute, part), streaming);
    });
  }
  for (int k = 0; k < std::ssize(planned.outputs); ++k) write_back(stage, k);
}

// Where a tile of a move is one piece, its readers get a view of the source or of the constant.
bool Recorder::view_piece(int stage, const IndexMap& map) {
  const int output = step_->stages[stage].outputs[0];
  const MovingBox& box = geometry_.stage(stage).fresh;
  if (!same_box(box, geometry_.value(output).held.box)) return false;
  const std::optional<Piece> piece = single_piece(map, box_at(box));
  if (!piece) return false;
  const bool fills = piece->source == Product::fill;
  aim_source(piece->source, box_at(piece->origin));
  Memory& memory = values_[output] =
      fills ? Memory{} : Memory{sources_[piece->source], anchors_[piece->source]};
  const AnyView source = memory.view;
  ViewAccess::type(memory.view) = worker_->plan.graph.tensors[step_->values[output].tensor].type;
  ViewAccess::data(memory.view) =
      fills ? constant_at(map, piece->box) : address(source, piece->origin);
  ViewAccess::box(memory.view) = piece->box;
  Index& strides = ViewAccess::strides(memory.view) = {};
  for (const auto [axis, step] : piece->axes) {
    strides.push_back(fills || axis < 0 ? 0 : step * source.strides()[axis]);
  }
  return suits(memory, box, step_->values[output].unit_stride, {});
}

void Recorder::run_move(int stage, const IndexMap& map) {
  const Stage& planned = step_->stages[stage];
  const TileValue& output = step_->values[planned.outputs[0]];
  const TileGeometry::Stage& traced = geometry_.stage(stage);
  if (!traced.runs) return hold_in_scratch(stage, 0);
  for (int k = 0; k < std::ssize(planned.inputs); ++k) {
    const Bounds& read = geometry_.touch(planned.first_view + k).all;
    scattered_[k] = {};
    if (!read.any) continue;
    const int index = planned.inputs[k].value;
    const TileValue& value = step_->values[index];
    set_source(k, value.producer >= 0 ? values_[index] : stored(value, value.place, read.box));
  }
  if (planned.sink) {
    values_[planned.outputs[0]] = in_place(output.place, traced.fresh);
  } else if (!output.gathered && view_piece(stage, map)) {
    return;
  } else {
    hold_in_scratch(stage, 0);
  }
  const Memory& to = values_[planned.outputs[0]];
  const Box box = box_at(traced.fresh);
  copy(map, box, {reframed(to.view, box), to.anchor}, {.streaming = streams(output)});
}

}  // namespace mullion::detail
