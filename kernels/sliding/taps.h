// A stencil with too many taps to write out, as a loop over a table of them.
#pragma once

#include "mullion/kernels/sliding/geometry.h"
#include "mullion/kernels/sliding/weights.h"

namespace mullion::detail {

// It skips zero weights, and orders its sums by the weights and the op's shape alone. Outputs along
// `row_axis`, which rolls or is -1, share their loads. The instruction set is chosen here.
Pass taps_pass(DType dtype, const Slides& slides, const Weights& weights, int row_axis);

}  // namespace mullion::detail
