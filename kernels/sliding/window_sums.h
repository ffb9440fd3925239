// Small windows as expressions. They go one axis at a time where they can, from the last, so that
// neighbouring rows have their inner results in common.
#pragma once

#include "mullion/kernels/ops.h"
#include "mullion/kernels/sliding/geometry.h"
#include "mullion/kernels/sliding/weights.h"
#include "mullion/windows/expression/expression.h"

namespace mullion::detail {

// `type` is an integer, f32 or f64. The order of a sum follows from the weights alone.
Expression stencil_expression(DType type, const Slides& slides, const Weights& weights);
Expression pool_expression(DType type, const Slides& slides, Reduction kind);
Expression median_expression(DType type, const Slides& slides);

// A mean multiplies its taps by this power of two first, so that no sum of `count` can overflow.
double scale_of_mean(double count);

}  // namespace mullion::detail
