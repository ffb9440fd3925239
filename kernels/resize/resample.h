// A resize along one axis. The instruction set is chosen here, when the pass is made.
#pragma once

#include "mullion/kernels/sliding/pass.h"

namespace mullion::detail {

// A window of size 1 copies the element under it, of any type. One of size 2 interpolates between
// two floats, by what the window's division leaves over. `shape` is the output's, from `axis` on.
// A tensor of rank 0 has the axis -1.
Pass resample_pass(DType dtype, const Shape& shape, int axis, const AxisWindow& window);

}  // namespace mullion::detail
