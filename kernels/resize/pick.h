// Picks evenly spaced elements along one axis, for a nearest resize and for short strides. It is a
// copy, so it takes every type. The instruction set is chosen here, when the pass is made.
#pragma once

#include "mullion/kernels/sliding/pass.h"

namespace mullion::detail {

// Copies the element under a window of size 1. `shape` is the output's, from `axis` on.
Pass pick_pass(DType dtype, const Shape& shape, int axis, const AxisWindow& window);

}  // namespace mullion::detail
