// Validity through a reshape. Its axes fall into groups that hold the same elements on both sides.
// Within a group, each row-major position at which validity may change becomes cuts of the new
// axes.
#include "mullion/core/detail/grid.h"
#include "mullion/core/detail/walk.h"
#include "mullion/windows/detail/validity.h"

namespace mullion::detail {
namespace {

std::int64_t volume_of_axes(const Shape& shape, Interval axes) {
  std::int64_t product = 1;
  for (std::int64_t axis : axes) product *= shape[static_cast<int>(axis)];
  return product;
}

void cut_at_position(std::int64_t position, const Shape& shape, Interval axes, Cuts& cuts) {
  for (std::int64_t axis : axes) {
    const std::int64_t stride = volume_of_axes(shape, {axis + 1, axes.hi});
    cuts[axis].push_back(position / stride);
    if (position % stride == 0) return;
    cuts[axis].push_back(position / stride + 1);
    position %= stride;
  }
}

// False if there are too many cuts to list; those of the group's first axis are then all there is.
bool add_group_cuts(const Region& region, Interval from, const Shape& shape, Interval to,
                    Cuts& cuts) {
  auto axis = static_cast<int>(from.hi - 1);
  while (axis >= from.lo && RegionAccess::cuts(region, axis).empty()) --axis;
  if (axis < from.lo) return true;
  const bool complete = volume_of_axes(region.shape(), {from.lo, axis}) <=
                        2 * max_region_cells / std::ssize(RegionAccess::cuts(region, axis));
  if (!complete) axis = static_cast<int>(from.lo);
  const std::int64_t inner = volume_of_axes(region.shape(), {axis + 1, from.hi});
  for (std::int64_t row : Interval{0, volume_of_axes(region.shape(), {from.lo, axis})}) {
    const std::int64_t start = row * region.shape()[axis];
    cut_at_position(start * inner, shape, to, cuts);
    for (std::int64_t cut : RegionAccess::cuts(region, axis)) {
      cut_at_position((start + cut) * inner, shape, to, cuts);
    }
  }
  return complete;
}

}  // namespace

Region reshaped(const Region& region, const Shape& shape) {
  const Shape& old_shape = region.shape();
  if (old_shape == shape) return region;
  if (region.is_all()) return Region::all(shape);
  if (region.is_empty()) return RegionAccess::exact_if(region.is_exact(), Region::none(shape));
  Cuts cuts(shape.rank());
  bool complete = true;
  for (Interval from, to; from.hi < old_shape.rank(); from.lo = from.hi, to.lo = to.hi) {
    ++from.hi;
    while (volume_of_axes(old_shape, from) != volume_of_axes(shape, to)) {
      ++(volume_of_axes(old_shape, from) < volume_of_axes(shape, to) ? from : to).hi;
    }
    complete &= add_group_cuts(region, from, shape, to, cuts);
  }
  if (complete && region.is_exact()) {
    // One element speaks for its cell, provided that no cut had to be dropped.
    Region result = RegionAccess::sample(shape, cuts, [&](const Box& cell) {
      return region.contains(index_at(position_of(corner_of(cell), shape), old_shape));
    });
    if (result.is_exact() && !result.is_all()) return result;
  }
  const auto holds = [&](const Box& cell) {
    return region.covers(reshape_box(cell, shape, old_shape));
  };
  return RegionAccess::exact_if(false, RegionAccess::sample(shape, std::move(cuts), holds));
}

}  // namespace mullion::detail
