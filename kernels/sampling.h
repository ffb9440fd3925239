// Reading a tensor at coordinates that are themselves tensors: tables, warps and crops. Like all op
// functions that are newer than release 1.0, they give way to a program's own (parameters.h).
#pragma once

#include <vector>

#include "mullion/kernels/ops.h"

namespace mullion {

struct SampleOptions {
  int axis = 0;                                 // The first of the axes that are sampled.
  Interpolation mode = Interpolation::nearest;  // Or linear.
  Border border = Border::edge();               // Not undefined.
};

struct WarpOptions {
  int axis = 0;  // Of the image's rows. Its columns are on the next.
  Interpolation mode = Interpolation::linear;
  Border border = Border::constant();
};

struct CropAndResizeOptions {
  int axis = 0;  // As for `warp`.
  Interpolation mode = Interpolation::linear;
  Border border = Border::edge();  // Enlarging reads past the outer pixels' centres.
};

namespace detail {

Value apply_sample(const Value& x, const std::vector<Value>& coordinates,
                   const SampleOptions& options);
Value apply_warp(const Value& x, const std::vector<double>& matrix, const Shape& sizes,
                 const WarpOptions& options);
Value apply_warp(const Value& x, const Value& matrix, const Shape& sizes,
                 const WarpOptions& options);
Value apply_crop(const Value& x, const Value& box, const Shape& sizes, const WarpOptions& options);

namespace newer {

// Reads `x` at one coordinate for each axis from `options.axis` on, where element i lies at i. The
// coordinates are broadcast together, and their shape takes the place of those axes.
template <int = 0>
Value sample(Arg<Value> x, Arg<std::vector<Value>> coordinates, const SampleOptions& options = {}) {
  return apply_sample(*x, *coordinates, options);
}

// table[indices], on the table's first axis. An index outside it gives the nearest entry.
template <int = 0>
Value lookup(Arg<Value> table, Arg<Value> indices) {
  return apply_sample(*table, {*indices}, {});
}

// An image of `sizes` rows and columns. The matrix takes (column, row, 1) of the result to the
// column and the row of `x`. It is 2 x 3, or for a perspective 3 x 3, in row-major order.
template <int = 0>
Value warp(Arg<Value> x, Arg<std::vector<double>> matrix, Arg<Shape> sizes,
           const WarpOptions& options = {}) {
  return apply_warp(*x, *matrix, *sizes, options);
}
// The same with a matrix of f32 or f64 that is given at run time.
template <int = 0>
Value warp(Arg<Value> x, Arg<Value> matrix, Arg<Shape> sizes, const WarpOptions& options = {}) {
  return apply_warp(*x, *matrix, *sizes, options);
}

// Stretches a box of an image to `sizes`, with half-pixel centres. `box` is four floats, given at
// run time: top, left, bottom and right, where the whole image is 0, 0, height, width. Any axes of
// `box` before its last one come before the rows in the result, so [n, 4] gives n crops.
template <int = 0>
Value crop_and_resize(Arg<Value> x, Arg<Value> box, Arg<Shape> sizes,
                      const CropAndResizeOptions& options = {}) {
  return apply_crop(*x, *box, *sizes, {options.axis, options.mode, options.border});
}

}  // namespace newer
}  // namespace detail
}  // namespace mullion
