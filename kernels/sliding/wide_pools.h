// Pools whose windows are too large to be written out as expressions.
#pragma once

#include "mullion/kernels/ops.h"
#include "mullion/kernels/sliding/geometry.h"

namespace mullion::detail {

// A sum, a mean, a maximum or a minimum.
Operation wide_fold_operation(const OpArgs& args, Reduction kind, const Geometry& geometry);
Kernel wide_median_kernel(DType type, const Geometry& geometry);

}  // namespace mullion::detail
