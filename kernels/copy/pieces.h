// Walks the pieces of a product, one at a time, as raw nests: one loop for each axis of the domain
// and one more for each run that repeats, not yet sorted or merged. Loops of one step are left out.
#pragma once

#include <algorithm>
#include <cstdint>

#include "mullion/core/detail/math.h"
#include "mullion/core/detail/view_access.h"
#include "mullion/kernels/copy/nest.h"

namespace mullion::detail {

// Calls `take` with each part of `run` in `span`: at most a cut repeat, whole ones, and a cut one.
template <class Take>
void for_each_part(const Run& run, Interval span, const Take& take) {
  const auto take_repeat = [&](std::int64_t repeat) {
    const std::int64_t at = run.at + repeat * run.period;
    const Interval part = intersect({at, at + run.count}, span);
    if (part.is_empty()) return;
    const std::int64_t from = run.from + repeat * run.drift + (part.lo - at) * run.step;
    take(Run{.at = part.lo, .count = part.extent(), .from = from, .step = run.step});
  };
  if (run.repeats == 1) return take_repeat(0);

  const std::int64_t first = std::max<std::int64_t>(ceil_div(span.lo - run.at, run.period), 0);
  const std::int64_t end =
      std::min(floor_div(span.hi - run.at - run.count, run.period) + 1, run.repeats);
  if (first > 0 && first <= run.repeats) take_repeat(first - 1);
  if (first < end) {
    Run whole = run;
    whole.at += first * run.period;
    whole.from += first * run.drift;
    whole.repeats = end - first;
    take(whole);
  }
  if (end >= first && end < run.repeats) take_repeat(end);
}

template <class Take>
void for_each_part(const MapAxis& axis, Interval span, const Take& take) {
  for (const Run& run : axis.runs) {
    if (run.at >= span.hi) break;
    for_each_part(run, span, take);
  }
}

inline bool touches(const Product& product, const Box& box) {
  for (int axis = 0; axis < box.rank(); ++axis) {
    bool found = false;
    for_each_part(product.axes[axis], box[axis], [&](const Run&) { found = true; });
    if (!found) return false;
  }
  return true;
}

// Where a box of a domain lies in memory.
struct Destination {
  std::byte* corner;
  const Index& strides;
  int element_size;
};

// The place of `box` in a view that is in the domain's coordinates.
inline Destination destination_of(const AnyView& target, const Box& box, int element_size) {
  std::int64_t offset = 0;
  for (int axis = 0; axis < box.rank(); ++axis) {
    offset += (box[axis].lo - target.box()[axis].lo) * target.strides()[axis];
  }
  return {ViewAccess::bytes(target) + offset * element_size, target.strides(), element_size};
}

template <class Take>
class PieceWalk {
 public:
  PieceWalk(const Product& product, const Box& box, const Destination& target, const Take& take)
      : product_(product), box_(box), target_(target), take_(take) {}

  void start(std::span<const AnyView> sources) {
    nest_.source = product_.source;
    nest_.width = target_.element_size;
    std::int64_t from = 0;
    if (product_.source == Product::fill) {
      nest_.fill = repeat_element(product_.fill_bits, target_.element_size);
    } else {
      source_ = &sources[product_.source];
      nest_.row_bytes = row_bytes_of(*source_);
      for (int axis = 0; axis < source_->rank(); ++axis) {
        from += (product_.origin[axis] - source_->box()[axis].lo) * source_->strides()[axis];
      }
    }
    visit(0, 0, from);
  }

 private:
  // Offsets and strides count elements here. The depth is bounded by the rank.
  void visit(int axis, std::int64_t to, std::int64_t from) {
    if (axis == box_.rank()) return emit(to, from);
    const MapAxis& map = product_.axes[axis];
    const std::int64_t to_stride = target_.strides[axis];
    const std::int64_t from_stride =
        source_ != nullptr && map.source_axis >= 0 ? source_->strides()[map.source_axis] : 0;
    for_each_part(map, box_[axis], [&](const Run& run) {
      const auto visit_repeat = [&](std::int64_t to_repeat, std::int64_t from_repeat) {
        const auto next = [&](std::int64_t t, std::int64_t f) { visit(axis + 1, t, f); };
        if (run.count == 1) return next(to_repeat, from_repeat);
        within({run.count, to_stride, run.step * from_stride}, to_repeat, from_repeat, next);
      };
      const std::int64_t to_run = to + (run.at - box_[axis].lo) * to_stride;
      const std::int64_t from_run = from + run.from * from_stride;
      if (run.repeats == 1) return visit_repeat(to_run, from_run);
      within({run.repeats, run.period * to_stride, run.drift * from_stride}, to_run, from_run,
             visit_repeat);
    });
  }

  // Runs `body` inside one more loop. A loop that the nest has no room for is unrolled.
  template <class Body>
  void within(const Nest::Loop& loop, std::int64_t to, std::int64_t from, const Body& body) {
    const bool fits = nest_.rank < max_rank;
    const int size = target_.element_size;
    if (fits) nest_.loops[nest_.rank++] = {loop.count, loop.to * size, loop.from * size};
    for (std::int64_t i = 0; i < (fits ? 1 : loop.count); ++i) {
      body(to + i * loop.to, from + i * loop.from);
    }
    if (fits) --nest_.rank;
  }

  void emit(std::int64_t to, std::int64_t from) {
    nest_.to = target_.corner + to * target_.element_size;
    if (source_ != nullptr) nest_.from = ViewAccess::bytes(*source_) + from * target_.element_size;
    take_(static_cast<const Nest&>(nest_));
  }

  const Product& product_;
  const Box& box_;
  const Destination& target_;
  const Take& take_;
  const AnyView* source_ = nullptr;
  Nest nest_;
};

// Calls `take` with the raw nest of each piece of `product` in `box`.
template <class Take>
void for_each_piece(const Product& product, const Box& box, const Destination& target,
                    std::span<const AnyView> sources, const Take& take) {
  if (touches(product, box)) PieceWalk<Take>(product, box, target, take).start(sources);
}

}  // namespace mullion::detail
