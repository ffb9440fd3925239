#include "mullion/scheduler/run/bound_step.h"

#include <algorithm>

#include "mullion/core/detail/view_access.h"
#include "mullion/scheduler/run/starts.h"

namespace mullion::detail {
namespace {

bool needs_alignment(const Stage& stage) {
  const auto* compute = std::get_if<Compute>(&stage.node->body);
  return compute != nullptr && compute->kernel.options.alignment > 0;
}

}  // namespace

BoundStep::BoundStep(const PlanData& plan, int index)
    : plan_(&plan),
      step_(&plan.steps[index]),
      grid_(std::get_if<TiledStep>(&step_->work)),
      tiles_(step_->tiles),
      index_(index),
      stamp_(index),
      views_(step_->places.size()) {}

BoundStep::BoundStep(const PlanData& plan, int index, Binder& binder) : BoundStep(plan, index) {
  binder_ = &binder;
  addresses_.reserve(views_.size());
  for (const Place& place : step_->places) {
    AnyView& view = views_[addresses_.size()];
    ViewAccess::type(view) = plan.graph.tensors[place.tensor].type;
    ViewAccess::writable(view) = true;
    addresses_.push_back(
        {&binder.root(plan.roots[place.placement.root].home), 0, binder.surround(place)});
  }
  if (const auto* copy = std::get_if<CopyStep>(&step_->work)) state_ = copy->job.make_state();
  if (const auto* tiled = std::get_if<TiledStep>(&step_->work)) {
    aligns_ = std::any_of(tiled->stages.begin(), tiled->stages.end(), needs_alignment);
  }
}

void BoundStep::bind(const TileGrid& grid, std::span<const std::span<const AnyView>> boxes) {
  grid_ = &grid;
  tiles_ = volume(grid.counts);
  stamp_ += plan_->steps.size();
  views_.resize(boxes.size());
  more_.resize(boxes.size());
  for (std::size_t place = 0; place < boxes.size(); ++place) {
    more_[place].lo = std::ssize(views_);
    if (boxes[place].empty()) {
      const int rank = step_->places[place].placement.box.rank();
      views_[place] = {};
      ViewAccess::box(views_[place]) = Box::filled(rank, {});
      ViewAccess::strides(views_[place]) = Index::filled(rank, 0);
    } else {
      views_[place] = boxes[place][0];
      views_.insert(views_.end(), boxes[place].begin() + 1, boxes[place].end());
    }
    more_[place].hi = std::ssize(views_);
  }
}

int BoundStep::view_with(int place, const Box& box) const {
  if (!has_several_views(place) || is_empty(box)) return place;
  for (const std::int64_t view : more_[place]) {
    if (contains(views_[view].box(), box)) return static_cast<int>(view);
  }
  return place;
}

std::int64_t BoundStep::prepare() {
  const bool resolved = layout_ != binder_->layout();
  if (resolved) resolve_places();
  bool moved = false;
  for (std::size_t k = 0; k < views_.size(); ++k) {
    void* corner = ViewAccess::bytes(*addresses_[k].root) + addresses_[k].offset;
    moved |= std::exchange(ViewAccess::data(views_[k]), corner) != corner;
  }
  if (const auto* copy = std::get_if<CopyStep>(&step_->work)) {
    return prepare_copy(*copy, resolved, moved);
  }
  if (const auto* offset = std::get_if<OffsetStep>(&step_->work)) {
    prepare_offset(*offset);
    return 0;
  }
  if (resolved || (moved && aligns_)) stamp_ += plan_->steps.size();
  return step_->tiles;
}

void BoundStep::resolve_places() {
  for (std::size_t k = 0; k < views_.size(); ++k) {
    Address& address = addresses_[k];
    resolve(step_->places[k].placement, *address.root, views_[k]);
    address.offset = ViewAccess::bytes(views_[k]) - ViewAccess::bytes(*address.root);
  }
  layout_ = binder_->layout();
}

// In bytes of the first place. The starts are the last.
std::int64_t BoundStep::offset_of_starts(const Shape& slack) const {
  std::int64_t offset = 0;
  for (int axis = 0; axis < slack.rank(); ++axis) {
    offset += clamped_start(views_.back(), axis, slack[axis]) * views_[0].strides()[axis];
  }
  return offset * size_of(views_[0].dtype());
}

std::int64_t BoundStep::prepare_copy(const CopyStep& copy, bool resolved, bool moved) {
  const bool shifted = copy.slack.rank() > 0;
  if (shifted)
    ViewAccess::data(views_[0]) = ViewAccess::bytes(views_[0]) + offset_of_starts(copy.slack);
  const std::span<const AnyView> targets(views_.data(), copy.targets);
  const std::span<const AnyView> sources(views_.data() + copy.targets, copy.sources);
  if (resolved) {
    copy.job.bind(*state_, targets, sources);
  } else if (moved || shifted) {
    copy.job.move(*state_, targets, sources);
  }
  return copy.skip_if_same && targets[0].data() == sources[0].data() ? 0 : step_->tiles;
}

void BoundStep::prepare_offset(const OffsetStep& offset) {
  AnyView& slice = binder_->root(offset.root) = views_[0];
  reframe(slice, plan_->roots[offset.root].box);
  ViewAccess::data(slice) = ViewAccess::bytes(slice) + offset_of_starts(offset.slack);
}

void BoundStep::copy(const Worker& worker, Interval tiles) const {
  const CopyJob& job = std::get<CopyStep>(step_->work).job;
  Observer* observer = worker.options.observer;
  for (std::int64_t tile = tiles.lo; tile < tiles.hi && worker.may_go_on(); ++tile) {
    if (observer != nullptr) observer->tile_begin(index_, worker.slot, tile);
    job.run(*state_, tile, step_->streams(tile));
    if (observer == nullptr) continue;
    observer->stage_end(index_, worker.slot, 0);
    observer->tile_end(index_, worker.slot, tile);
  }
}

Interval BoundStep::usable(int place, int axis, const Access* read) const {
  const Interval own = views_[place].box()[axis];
  const Surround* surround = addresses_.empty() ? nullptr : addresses_[place].surround;
  if (surround == nullptr || surround->padding.rank() == 0) return own;
  if (read != nullptr && read->modes[axis] != Mode::undefined) {
    const Access* border = surround->border;
    if (border == nullptr || border->modes[axis] != read->modes[axis] ||
        (read->modes[axis] == Mode::constant && border->fill_bits != read->fill_bits)) {
      return own;
    }
  }
  return {own.lo - surround->padding[axis].before, own.hi + surround->padding[axis].after};
}

}  // namespace mullion::detail
