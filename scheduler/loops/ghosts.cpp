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

// Copies `from` to `to`, and so on for all their images on the axes from `first` on.
void mirror_from(const Ghosts& ghosts, const AnyView& tensor, int first, const AnyView& to,
                 const AnyView& from) {
  for (int axis = first; axis < tensor.rank(); ++axis) {
    const Mode mode = ghosts.border.modes[axis];
    if (!repeats_elements(mode)) continue;
    const Interval own = to.box()[axis];
    const std::int64_t stride = tensor.strides()[axis] * size_of(tensor.dtype());
    for (const Mirror& mirror : mirrors_of(mode, tensor.box()[axis].hi, ghosts.widths[axis])) {
      const Interval images = mirror.images_of(own);
      if (images.is_empty()) continue;
      AnyView target = to;
      AnyView source = from;
      ViewAccess::box(target)[axis] = ViewAccess::box(source)[axis] = images;
      ViewAccess::data(target) = ViewAccess::bytes(to) + (images.lo - own.lo) * stride;
      ViewAccess::data(source) =
          ViewAccess::bytes(from) + (mirror.origin + mirror.step * images.lo - own.lo) * stride;
      ViewAccess::strides(source)[axis] *= mirror.step;
      plan_copy(target, source).run();
      mirror_from(ghosts, tensor, axis + 1, target, source);
    }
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

void refresh_ghosts(const Ghosts& ghosts, const AnyView& tensor, const Box& box) {
  if (ghosts.widths.rank() == 0 || is_empty(box)) return;
  AnyView part = tensor;
  reframe(part, box);
  mirror_from(ghosts, tensor, 0, part, part);
}

}  // namespace mullion::detail
