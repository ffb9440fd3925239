// The stencil op: reads its fields, and chooses passes by what the weights offer.
#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>
#include <vector>

#include "mullion/core/detail/text.h"
#include "mullion/kernels/sliding/stencil_passes.h"

namespace mullion::detail {
namespace {

// What storing and loading an intermediate costs, in taps.
constexpr std::int64_t taps_per_pass = 6;

std::int64_t count_taps(const Weights& weights) {
  return std::count_if(weights.begin(), weights.end(), [](double weight) { return weight != 0; });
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

std::optional<Pass> special_pass(DType dtype, const Slides& slides, const Weights& weights,
                                 int row_axis) {
  if (!std::all_of(weights.begin(), weights.end(), [](double w) { return std::isfinite(w); })) {
    return {};
  }
  const PerAxis<int> axes = tapped_axes(slides);
  if (axes.rank() == 1) {
    return separable_pass(
        dtype, {slides, axes[0] == row_axis ? Lines{.down_axis = axes[0], .down = weights}
                                            : Lines{.across_axis = axes[0], .across = weights}});
  }
  if (axes.rank() == 2 && slides[axes[0]].rolls()) {
    if (const auto factors = factorise(weights, slides[axes[0]].size, dtype)) {
      return separable_pass(dtype, {slides, {axes[0], axes[1], factors->outer, factors->inner}});
    }
  }
  return star_pass(dtype, slides, weights);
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

std::vector<Pass> stencil_passes(DType dtype, const Geometry& geometry, Weights weights) {
  std::vector<Pass> passes;
  Slides slides = geometry.slides;
  for (;;) {
    const int row_axis = sharing_axis(slides, geometry.output);
    std::optional<Pass> last = special_pass(dtype, slides, weights, row_axis);
    std::optional<Factors> factors = last ? std::nullopt : cheaper_factors(dtype, slides, weights);
    if (!factors) {
      passes.push_back(last ? std::move(*last) : taps_pass(dtype, slides, weights, row_axis));
      return passes;
    }
    const Slides line = peel_axis(slides, tapped_axes(slides)[0]);
    const int line_axis = sharing_axis(line, geometry.output);
    std::optional<Pass> first = special_pass(dtype, line, factors->outer, line_axis);
    passes.push_back(first ? std::move(*first) : taps_pass(dtype, line, factors->outer, line_axis));
    weights = std::move(factors->inner);
  }
}

}  // namespace

Operation stencil_op(OpArgs& args) {
  expect_fields(args, {"weights", "border", "axes", "anchor", "strides", "dilations", "value"});
  args.expect_inputs(1);
  const Value& x = args.input(0);
  expect_arithmetic(x);
  const DType dtype = x.type().dtype;
  if (!is_float(dtype)) {
    fail(ErrorCode::invalid_argument, describe(x), " must be f32 or f64; cast it first");
  }
  const NestedWeights weights = read_weights(args.get("weights"), dtype);
  const Geometry geometry = read_geometry(args, weights.sizes);
  return sliding_operation(args, geometry,
                           stencil_passes(dtype, geometry, in_axis_order(weights, geometry.axes)));
}

}  // namespace mullion::detail
