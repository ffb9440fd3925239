// What stencils and pools share: a box of taps that slides over the input. Every list here has one
// entry for each axis of the tensor, whichever axes the op names.
#pragma once

#include <cstdint>
#include <vector>

#include "mullion/kernels/detail/op.h"
#include "mullion/kernels/sliding/pass.h"

namespace mullion::detail {

// Output i reads `size` taps, `dilation` apart, from i * stride on.
struct Slide {
  std::int64_t size = 1;
  std::int64_t stride = 1;
  std::int64_t dilation = 1;

  // Whether the next output's taps are this one's, moved on by one.
  bool rolls() const { return stride == dilation; }
};
using Slides = PerAxis<Slide>;

struct Geometry {
  std::vector<int> axes;  // As the op lists them.
  Shape output;
  Read read;
  Slides slides;
};

// Reads the fields that both ops have, for a window of `sizes`.
Geometry read_geometry(OpArgs& args, const std::vector<std::int64_t>& sizes);
// An op whose window is small enough to be written out.
Operation sliding_operation(const OpArgs& args, const Geometry& geometry, Expression expression);
// Any other. `passes(slides)` makes its passes. Vectors run along a short pixel's axis, so a small
// stride there is left out of `slides`: it is cheaper to compute every pixel, and to pick last.
Operation sliding_operation(const OpArgs& args, const Geometry& geometry,
                            const std::function<std::vector<Pass>(const Slides&)>& passes);

double tap_count(const Slides& slides);
// The axes with more than one tap.
PerAxis<int> tapped_axes(const Slides& slides);
// Takes out of `slides` what a pass along `axis` does: that axis, and strides that have one tap.
Slides peel_axis(Slides& slides, int axis);
Pass sliding_pass(const Slides& slides, int row_axis, double cost, PassFunction run);

Operation stencil_op(OpArgs& args);
Operation pool_op(OpArgs& args);
Operation shift_op(OpArgs& args);

}  // namespace mullion::detail
