// The kernel of every resize that weighs its inputs.
#pragma once

#include <vector>

#include "mullion/kernels/detail/op.h"
#include "mullion/kernels/resize/filter.h"

namespace mullion::detail {

struct FilteredAxis {
  int axis;
  AxisFilter filter;
};

// Resamples the op's input, which is u8, f32 or f64, along at least one axis, in the order given.
// Results are rounded to that type after each.
Operation filtering_operation(const OpArgs& args, const std::vector<FilteredAxis>& axes);

}  // namespace mullion::detail
