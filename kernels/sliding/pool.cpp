// The pool op. A small window is one fold. A large one has a fold for each axis, so that the work
// grows with the sum of its sizes.
#include <algorithm>
#include <utility>
#include <vector>

#include "mullion/core/detail/text.h"
#include "mullion/kernels/sliding/fold.h"

namespace mullion::detail {
namespace {

// Whether one fold over two axes loads no more than a fold for each, with the store between them.
bool folds_at_once(const Slide& outer, const Slide& inner) {
  const auto height = static_cast<double>(outer.size);
  return height * inner.size <= (height + 3) * std::min<std::int64_t>(inner.stride, 2) + inner.size;
}

// Takes the last axis's stride back from the pass that would pick its outputs, if a fold can apply
// it.
void halve_in_fold(DType dtype, Geometry& geometry) {
  if (geometry.picked_axis < 0 || geometry.picked_axis + 1 != geometry.slides.rank()) return;
  Slide slide = geometry.slides.back();
  slide.stride = geometry.read.window.back().scale;
  if (!folds_by_halving(dtype, slide)) return;
  geometry.slides.back() = slide;
  geometry.picked_axis = -1;
}

std::vector<Pass> pool_passes(DType dtype, Reduction kind, Slides slides) {
  double taps = 1;
  for (const Slide& slide : slides) taps *= static_cast<double>(slide.size);
  std::vector<Pass> passes;
  const PerAxis<int> axes = tapped_axes(slides);
  for (int k = 0; k + 1 < axes.rank(); ++k) {
    if (k + 2 == axes.rank() && folds_at_once(slides[axes[k]], slides[axes[k + 1]])) break;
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
  Geometry geometry = read_geometry(args, args.integers("size"));
  halve_in_fold(dtype, geometry);
  return sliding_operation(args, geometry, pool_passes(dtype, kind, geometry.slides));
}

}  // namespace mullion::detail
