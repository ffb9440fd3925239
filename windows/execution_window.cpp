#include "mullion/windows/execution_window.h"

#include "mullion/core/detail/walk.h"
#include "mullion/windows/detail/access.h"
#include "mullion/windows/detail/validity.h"

namespace mullion {
namespace {

// A tile's extents on every axis: whole steps, and no more than the window has.
Shape whole_tile(const ExecutionWindow& window, const Shape& extents) {
  const Shape shape = shape_of(window.box());
  Shape tile = detail::for_last_axes<std::int64_t>(extents, shape.rank(), 0, "the tile");
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (tile[axis] < 0) {
      detail::fail(ErrorCode::invalid_argument, "the tile ", extents, " has a negative extent");
    }
    tile[axis] = tile[axis] == 0 || tile[axis] >= shape[axis]
                     ? std::max<std::int64_t>(shape[axis], 1)
                     : detail::round_up(tile[axis], window.step()[axis]);
  }
  return tile;
}

Shape tiles_per_axis(const Box& box, const Shape& tile) {
  Shape counts = shape_of(box);
  for (int axis = 0; axis < box.rank(); ++axis) {
    counts[axis] = detail::ceil_div(counts[axis], tile[axis]);
  }
  return counts;
}

}  // namespace

ExecutionWindow::ExecutionWindow(const Box& demand, const Index& step)
    : demand_(demand), step_(detail::resolve_step(step, demand.rank())) {
  box_ = detail::round_outwards(demand, step_);
}

std::int64_t ExecutionWindow::tile_count(const Shape& extents) const {
  return volume(tiles_per_axis(box_, whole_tile(*this, extents)));
}

Box ExecutionWindow::tile(const Shape& extents, std::int64_t index) const {
  const Shape tile = whole_tile(*this, extents);
  const Shape counts = tiles_per_axis(box_, tile);
  if (index < 0 || index >= volume(counts)) {
    detail::fail(ErrorCode::out_of_range, "there is no tile ", index, " among ", volume(counts));
  }
  const Index at = detail::index_at(index, counts);
  Box box = box_;
  for (int axis = 0; axis < box.rank(); ++axis) {
    box[axis].lo += at[axis] * tile[axis];
    box[axis].hi = box[axis].lo + std::min(tile[axis], box[axis].extent());
  }
  return box;
}

Padding padding_needed(const Shape& shape, const ExecutionWindow& window, const Read& access) {
  volume(shape);
  const detail::Access resolved = detail::resolve_access(access, shape, window.box());
  if (is_empty(window.box())) return Padding::filled(shape.rank(), {});
  return detail::reach_outside(grow(touched(resolved, window.box()), resolved.overread), shape);
}

ExecutionWindow largest_window(const Shape& shape, const Padding& padding,
                               const ExecutionWindow& window, const Read& access) {
  using detail::Wide;
  volume(shape);
  const detail::Access resolved = detail::resolve_access(access, shape, window.box());
  const Box room =
      grow(box_of(shape), detail::for_last_axes(padding, shape.rank(), {}, "the padding"));
  Box fitting = window.box();
  bool fits = true;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    const Margin overread = resolved.overread[axis];
    fits = fits && keep_inside(fitting, resolved.axes[axis], Wide{room[axis].lo} + overread.before,
                               Wide{room[axis].hi} - overread.after);
  }
  for (int axis = 0; fits && axis < fitting.rank(); ++axis) {
    const std::int64_t step = window.step()[axis];
    fitting[axis] = {detail::round_up(fitting[axis].lo, step),
                     detail::round_down(fitting[axis].hi, step)};
  }
  if (!fits && fitting.rank() == 0) {
    detail::fail(ErrorCode::invalid_argument,
                 "the access does not fit, and a window of rank 0 cannot shrink");
  }
  fits = fits && !is_empty(fitting);
  return ExecutionWindow(
      fits ? intersect(fitting, window.demand()) : Box::filled(fitting.rank(), {}), window.step());
}

Region valid_region(const Shape& domain, const ExecutionWindow& window, const Region& input,
                    const Read& access) {
  const Region covered = Region::of(domain, window.box());
  const detail::Access resolved = detail::resolve_access(access, input.shape(), box_of(domain));
  return covered & detail::valid_indices(input, resolved, domain);
}

}  // namespace mullion
