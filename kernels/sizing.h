// Ops that take a tensor of any shape to a size, so that one graph serves every photo. Like all op
// functions that are newer than release 1.0, they give way to a program's own (parameters.h).
#pragma once

#include <string_view>
#include <vector>

#include "mullion/kernels/ops.h"

namespace mullion::detail {

// Without `fit`, `sizes` may be left empty if the options have scales.
Value apply_resize(const Value& x, const Shape& sizes, std::string_view fit, Interpolation mode,
                   const ResizeOptions& options);
Value apply_crop_or_pad(const Value& x, const Shape& sizes, const Border& border, const Axes& axes);

namespace newer {

// Takes n elements to floor(scale * n), but at least 1.
template <int = 0>
Value rescale(Arg<Value> x, Arg<std::vector<double>> scales, Arg<Interpolation> mode,
              const ResizeOptions& options = {}) {
  ResizeOptions scaled = options;
  scaled.scales = *scales;
  return apply_resize(*x, {}, {}, *mode, scaled);
}

// The largest result of the same proportions that fits inside `sizes`.
template <int = 0>
Value resize_inside(Arg<Value> x, Arg<Shape> sizes, Arg<Interpolation> mode,
                    const ResizeOptions& options = {}) {
  return apply_resize(*x, *sizes, "inside", *mode, options);
}

// The smallest result of the same proportions that covers `sizes`.
template <int = 0>
Value resize_to_cover(Arg<Value> x, Arg<Shape> sizes, Arg<Interpolation> mode,
                      const ResizeOptions& options = {}) {
  return apply_resize(*x, *sizes, "cover", *mode, options);
}

// Crops or pads each axis about its centre. An odd element is taken from the end, or added there.
template <int = 0>
Value crop_or_pad(Arg<Value> x, Arg<Shape> sizes, Arg<Border> border = Border::constant(),
                  Arg<Axes> axes = Axes{}) {
  return apply_crop_or_pad(*x, *sizes, *border, *axes);
}

}  // namespace newer
}  // namespace mullion::detail
