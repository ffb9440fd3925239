// The pool op: one fold for each axis, so that the work grows with the sum of the window's sizes.
#include <utility>
#include <vector>

#include "mullion/core/detail/text.h"
#include "mullion/kernels/sliding/fold.h"

namespace mullion::detail {
namespace {

std::vector<Pass> pool_passes(DType dtype, Reduction kind, Slides slides) {
  double taps = 1;
  for (const Slide& slide : slides) taps *= static_cast<double>(slide.size);
  std::vector<Pass> passes;
  const PerAxis<int> axes = tapped_axes(slides);
  for (int k = 0; k + 1 < axes.rank(); ++k) {
    passes.push_back(fold_pass(dtype, kind, peel_axis(slides, axes[k]), 1));
  }
  passes.push_back(fold_pass(dtype, kind, slides, taps));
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
    fail(ErrorCode::invalid_argument, "a mean needs f32 or f64, but found ", describe(x),
         "; cast it first");
  }
  const Geometry geometry = read_geometry(args, args.integers("size"));
  return sliding_operation(args, geometry, pool_passes(dtype, kind, geometry.slides));
}

}  // namespace mullion::detail
