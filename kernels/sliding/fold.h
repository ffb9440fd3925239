// A wide pool along one axis. The instruction set is chosen here, when the pass is made.
#pragma once

#include "mullion/kernels/ops.h"
#include "mullion/kernels/sliding/geometry.h"

namespace mullion::detail {

// Folds the taps of `slides`, which has more than one on `axis` alone. A mean is for floats: it
// multiplies each tap by `scale`, and divides their sum by `divisor`.
Pass fold_pass(DType dtype, Reduction kind, const Slides& slides, int axis, double scale,
               double divisor);

}  // namespace mullion::detail
