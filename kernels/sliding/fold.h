// A pool along one or two axes. The instruction set is chosen here, when the pass is made.
#pragma once

#include "mullion/kernels/ops.h"
#include "mullion/kernels/sliding/geometry.h"

namespace mullion::detail {

// Whether a fold applies this slide on the last axis with vectors, despite its stride.
inline bool folds_by_halving(DType dtype, const Slide& slide) {
  return size_of(dtype) < 8 && slide.stride == 2 && slide.dilation == 1 &&
         (slide.size == 2 || slide.size == 3);
}

// Folds the taps of `slides`, which has more than one on at most two axes. A mean is for floats,
// and divides their sum by `divisor`.
Pass fold_pass(DType dtype, Reduction kind, const Slides& slides, double divisor);

}  // namespace mullion::detail
