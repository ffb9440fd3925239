// The pool op. A small window is an expression. A large one has a fold for each axis, so that the
// work grows with the sum of its sizes.
#include <vector>

#include "mullion/core/detail/text.h"
#include "mullion/kernels/sliding/fold.h"
#include "mullion/kernels/sliding/window_sums.h"

namespace mullion::detail {
namespace {

constexpr double most_written_pool_taps = 49;

std::vector<Pass> pool_passes(DType dtype, Reduction kind, Slides slides) {
  std::vector<Pass> passes;
  double divisor = 1;
  const PerAxis<int> axes = tapped_axes(slides);
  for (const int axis : axes) {
    const auto size = static_cast<double>(slides[axis].size);
    divisor *= size * scale_of_mean(size);
    passes.push_back(fold_pass(dtype, kind, peel_axis(slides, axis), axis, scale_of_mean(size),
                               axis == axes.back() ? divisor : 1));
  }
  return passes;
}

}  // namespace

Operation pool_op(OpArgs& args) {
  expect_fields(args,
                {"kind", "size", "border", "axes", "anchor", "strides", "dilations", "value"});
  args.expect_inputs(1);
  const Value& x = args.input(0);
  expect_arithmetic(x);
  const DType dtype = x.type().dtype;
  constexpr Reduction kinds[] = {Reduction::max, Reduction::min, Reduction::mean};
  const Reduction kind = kinds[read_choice(args, "kind", {"max", "min", "mean"})];
  if (kind == Reduction::mean && !is_float(dtype)) {
    fail(ErrorCode::invalid_argument, "a mean needs floats, but found ", describe(x),
         "; cast it first");
  }
  if (is_half(x)) return {.in_f32 = true};
  const Geometry geometry = read_geometry(args, args.integers("size"));
  if (tap_count(geometry.slides) <= most_written_pool_taps) {
    return sliding_operation(args, geometry, pool_expression(dtype, geometry.slides, kind));
  }
  return sliding_operation(args, geometry,
                           [&](const Slides& slides) { return pool_passes(dtype, kind, slides); });
}

}  // namespace mullion::detail
