// The stencil op. A few taps are an expression. Many are a loop over a table, with a pass for each
// factor of the weights where that saves work.
#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "mullion/core/detail/text.h"
#include "mullion/kernels/sliding/taps.h"
#include "mullion/kernels/sliding/window_sums.h"

namespace mullion::detail {
namespace {

// What storing and loading an intermediate costs, in taps.
constexpr std::int64_t taps_per_pass = 6;
// The most taps that are written out: of any weights, and of those that would take several passes.
constexpr std::int64_t most_written_taps = 81;
constexpr std::int64_t most_written_factor_taps = 49;
// Taps along a row share loads only in generated code, which also skips what a stride leaves out.
constexpr std::int64_t most_written_row_taps = 256;

std::int64_t count_taps(const Weights& weights) {
  return std::count_if(weights.begin(), weights.end(), [](Weight weight) { return weight != 0; });
}

// The innermost axis whose rows can share loads, and are long enough to fill vectors; or -1.
int sharing_axis(const Slides& slides, const Shape& shape) {
  double row = 1;
  for (int axis = slides.rank() - 1; axis >= 0; --axis) {
    if (row >= 16 && slides[axis].size > 1 && slides[axis].rolls()) return axis;
    row *= static_cast<double>(shape[axis]);
  }
  return -1;
}

// The factors along the first tapped axis and the rest, if a pass for each takes less work.
std::optional<Factors> cheaper_factors(DType dtype, const Slides& slides, const Weights& weights) {
  const PerAxis<int> axes = tapped_axes(slides);
  if (axes.rank() < 2) return {};
  auto factors = factorise(weights, slides[axes[0]].size, dtype);
  if (!factors) return {};
  // The first pass also computes what the other axes' strides then skip.
  auto taps = static_cast<double>(count_taps(factors->outer) + taps_per_pass);
  for (int k = 1; k < axes.rank(); ++k) taps *= static_cast<double>(slides[axes[k]].stride);
  if (taps + count_taps(factors->inner) >= count_taps(weights)) return {};
  return factors;
}

std::vector<Pass> stencil_passes(DType dtype, const Shape& shape, Slides slides, Weights weights) {
  std::vector<Pass> passes;
  while (std::optional<Factors> factors = cheaper_factors(dtype, slides, weights)) {
    const Slides line = peel_axis(slides, tapped_axes(slides)[0]);
    passes.push_back(taps_pass(dtype, line, factors->outer, sharing_axis(line, shape)));
    weights = std::move(factors->inner);
  }
  passes.push_back(taps_pass(dtype, slides, weights, sharing_axis(slides, shape)));
  return passes;
}

}  // namespace

Operation stencil_op(OpArgs& args) {
  args.expect_inputs(1);
  const Value& x = args.input(0);
  expect_arithmetic(x);
  const DType dtype = x.type().dtype;
  if (is_half(x)) return {.in_f32 = true};
  const NestedWeights nested = read_weights(args.get("weights"), dtype);
  const Geometry geometry = read_geometry(args, nested.sizes);
  const Weights weights = in_axis_order(nested, geometry.axes);
  const std::int64_t taps = count_taps(weights);
  const bool is_row =
      tapped_axes(geometry.slides).rank() == 1 && sharing_axis(geometry.slides, x.shape()) < 0;
  if (taps <= (is_row ? most_written_row_taps : most_written_factor_taps) ||
      (taps <= most_written_taps && !cheaper_factors(dtype, geometry.slides, weights))) {
    return sliding_operation(args, geometry, stencil_expression(dtype, geometry.slides, weights));
  }
  return sliding_operation(args, geometry, [&](const Slides& slides) {
    return stencil_passes(dtype, geometry.output, slides, weights);
  });
}

}  // namespace mullion::detail
