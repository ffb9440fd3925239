#include "mullion/scheduler/passes/traced_extents.h"

#include <algorithm>

#include "mullion/core/detail/walk.h"
#include "mullion/scheduler/run/tile_geometry.h"

namespace mullion::detail {

TracedExtents trace_extents(const TiledStep& step, std::span<const TensorInfo> tensors) {
  TracedExtents extents{std::vector<Shape>(step.values.size()), std::vector<Shape>(step.views)};
  const auto widen = [](Shape& most, const Bounds& bounds) {
    if (!bounds.any) return;
    if (most.rank() == 0) most = Shape::filled(bounds.box.rank(), 1);
    for (int axis = 0; axis < most.rank(); ++axis)
      most[axis] = std::max(most[axis], bounds.box[axis].at.extent());
  };
  TileGeometry geometry;
  geometry.reserve(step);
  for_each_index(box_of(step.counts), [&](const Index& tile) {
    geometry.trace(step, step, tensors, tile, false);
    for (int value = 0; value < std::ssize(step.values); ++value)
      widen(extents.values[value], geometry.value(value).held);
    for (int view = 0; view < step.views; ++view)
      widen(extents.views[view], geometry.touch(view).all);
  });
  return extents;
}

}  // namespace mullion::detail
