// The room that a step's tiles need, where a window is a function and footprints only estimate it.
#pragma once

#include <vector>

#include "mullion/scheduler/run/plan_data.h"

namespace mullion::detail {

// The largest over all tiles, on each axis.
struct TracedExtents {
  std::vector<Shape> values;
  std::vector<Shape> views;
};

// Traces each tile of a step that does not slide.
TracedExtents trace_extents(const TiledStep& step, std::span<const TensorInfo> tensors);

}  // namespace mullion::detail
