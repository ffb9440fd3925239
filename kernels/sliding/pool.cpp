// The pool op. A small window is an expression, and a large one has a kernel of its own.
#include "mullion/core/detail/text.h"
#include "mullion/kernels/services.h"
#include "mullion/kernels/sliding/wide_pools.h"
#include "mullion/kernels/sliding/window_sums.h"

namespace mullion::detail {
namespace {

constexpr double most_written_pool_taps = 49;

// Whether windows of short pixels lie too far apart for generated loops to pick them out of
// vectors.
bool strides_far(const Geometry& geometry) {
  double pixel = 1;
  for (int axis = geometry.output.rank() - 1; axis >= 0 && pixel <= most_planes; --axis) {
    const Slide& slide = geometry.slides[axis];
    if (slide.stride > 1)
      return slide.size > 2 && pixel * static_cast<double>(slide.stride) > widest_pixel;
    pixel *= static_cast<double>(geometry.output[axis]);
  }
  return false;
}

}  // namespace

Operation pool_op(OpArgs& args) {
  args.expect_inputs(1);
  const Value& x = args.input(0);
  expect_arithmetic(x);
  const DType dtype = x.type().dtype;
  constexpr Reduction kinds[] = {Reduction::max, Reduction::min, Reduction::mean, Reduction::sum,
                                 Reduction::median};
  const Reduction kind = kinds[read_choice(args, "kind", {"max", "min", "mean", "sum", "median"})];
  if (kind == Reduction::mean && !is_float(dtype)) {
    fail(ErrorCode::invalid_argument, "a mean needs floats, but found ", describe(x),
         "; cast it first");
  }
  if (is_half(x)) return {.in_f32 = true};
  const Geometry geometry = read_geometry(args, args.integers("size"));
  const bool is_small = tap_count(geometry.slides) <= most_written_pool_taps;
  if (kind != Reduction::median) {
    return is_small && !strides_far(geometry)
               ? sliding_operation(args, geometry, pool_expression(dtype, geometry.slides, kind))
               : wide_fold_operation(args, kind, geometry);
  }
  for (const int axis : geometry.axes) {
    if (geometry.slides[axis].size % 2 == 1) continue;
    fail(ErrorCode::invalid_argument, "a median needs an odd number of elements, but \"size\" is ",
         geometry.slides[axis].size, " on axis ", axis);
  }
  return is_small ? sliding_operation(args, geometry, median_expression(dtype, geometry.slides))
                  : compute(args, wide_median_kernel(dtype, geometry));
}

}  // namespace mullion::detail
