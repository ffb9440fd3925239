#include "mullion/scheduler/loops/ghosts.h"

#include "mullion/core/detail/view_access.h"
#include "mullion/kernels/services.h"

namespace mullion::detail {
namespace {

bool repeats_elements(Mode mode) { return mode != Mode::constant && mode != Mode::undefined; }

// Ghost i of one side of an axis repeats element `origin + step * i`.
struct Mirror {
  Interval ghosts;
  std::int64_t origin = 0;
  std::int64_t step = 0;

  Interval images_of(Interval elements) const {
    if (step > 0) return intersect(ghosts, {elements.lo - origin, elements.hi - origin});
    if (step < 0) return intersect(ghosts, {origin - elements.hi + 1, origin - elements.lo + 1});
    return contains(elements, {origin, origin + 1}) ? ghosts : Interval{};
  }
};

std::array<Mirror, 2> mirrors_of(Mode mode, std::int64_t extent, Margin width) {
  const Interval before{-width.before, 0};
  const Interval after{extent, extent + width.after};
  switch (mode) {
    case Mode::edge:
      return {{{before, 0, 0}, {after, extent - 1, 0}}};
    case Mode::reflect:
      return {{{before, 0, -1}, {after, 2 * extent - 2, -1}}};
    case Mode::symmetric:
      return {{{before, -1, -1}, {after, 2 * extent - 1, -1}}};
    default:
      return {{{before, extent, 1}, {after, -extent, 1}}};
  }
}

}  // namespace

void fill_ghosts(const Ghosts& ghosts, const AnyView& tensor) {
  for (int axis = 0; axis < ghosts.widths.rank(); ++axis) {
    if (repeats_elements(ghosts.border.modes[axis])) continue;
    Box side = grow(tensor.box(), ghosts.widths);
    const Interval all = side[axis];
    for (const Interval span : {Interval{all.lo, 0}, Interval{tensor.box()[axis].hi, all.hi}}) {
      if (span.is_empty()) continue;
      side[axis] = span;
      AnyView target = tensor;
      reframe(target, side);
      plan_fill(target, ghosts.border.fill_bits).run();
    }
  }
}

void GhostWriter::refresh(const Ghosts& ghosts, const AnyView& tensor, const Box& box) {
  if (ghosts.widths.rank() == 0) return;
  if (to_.rank() != tensor.rank() || to_.dtype() != tensor.dtype()) to_ = from_ = tensor;
  std::int64_t offset = 0;
  for (int axis = 0; axis < tensor.rank(); ++axis) {
    const Interval own = intersect(box[axis], tensor.box()[axis]);
    if (own.is_empty()) return;
    ViewAccess::box(to_)[axis] = ViewAccess::box(from_)[axis] = own;
    ViewAccess::strides(to_)[axis] = ViewAccess::strides(from_)[axis] = tensor.strides()[axis];
    offset += own.lo * tensor.strides()[axis];
  }
  ViewAccess::data(to_) = ViewAccess::data(from_) =
      ViewAccess::bytes(tensor) + offset * size_of(tensor.dtype());
  mirror_from(ghosts, tensor, 0);
}

// Copies to each image of the views on the axes from `first` on, and leaves them as they were.
void GhostWriter::mirror_from(const Ghosts& ghosts, const AnyView& tensor, int first) {
  std::byte* const to = ViewAccess::bytes(to_);
  std::byte* const from = ViewAccess::bytes(from_);
  for (int axis = first; axis < tensor.rank(); ++axis) {
    const Mode mode = ghosts.border.modes[axis];
    if (!repeats_elements(mode)) continue;
    const Interval own = to_.box()[axis];
    const std::int64_t stride = tensor.strides()[axis];
    const auto point = [&](Interval images, std::int64_t source, std::int64_t step) {
      const std::int64_t bytes = stride * size_of(tensor.dtype());
      ViewAccess::box(to_)[axis] = ViewAccess::box(from_)[axis] = images;
      ViewAccess::data(to_) = to + (images.lo - own.lo) * bytes;
      ViewAccess::data(from_) = from + (source - own.lo) * bytes;
      ViewAccess::strides(from_)[axis] = stride * step;
    };
    for (const Mirror& mirror : mirrors_of(mode, tensor.box()[axis].hi, ghosts.widths[axis])) {
      const Interval images = mirror.images_of(own);
      if (images.is_empty()) continue;
      point(images, mirror.origin + mirror.step * images.lo, mirror.step);
      plan_copy(to_, from_).run();
      mirror_from(ghosts, tensor, axis + 1);
    }
    point(own, own.lo, 1);
  }
}

}  // namespace mullion::detail
