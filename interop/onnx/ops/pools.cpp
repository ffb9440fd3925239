// Pools over windows.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "mullion/core/detail/math.h"
#include "mullion/core/detail/walk.h"
#include "mullion/interop/onnx/ops/sliding.h"
#include "mullion/windows/apply.h"

namespace mullion::detail::importer {
namespace {

// Our pool has one window for each stride of its input, and anchors it on a tap. Padding that this
// cannot express is added first, and surplus windows are dropped.
Value pool_over(const Value& x, Reduction kind, const SlidingAxes& axes, Scalar fill) {
  Padding pads;
  Shape sizes;
  SlidingOptions options;
  for (const SlidingAxis& axis : axes) {
    const std::int64_t extent = x.shape()[x.shape().rank() - axes.rank() + sizes.rank()];
    const std::int64_t anchor = std::min(axis.pads.before / axis.dilation, axis.size - 1);
    const std::int64_t before = axis.pads.before - anchor * axis.dilation;
    const std::int64_t needed = (axis.count - 1) * axis.stride + 1;
    pads.push_back({before, std::max<std::int64_t>(0, needed - before - extent)});
    sizes.push_back(axis.size);
    options.anchor.push_back(anchor);
    options.strides.push_back(axis.stride);
    options.dilations.push_back(axis.dilation);
  }
  const Border border = Border::constant(fill);
  const Value all = pool(padded(x, pads, {.border = border}), kind, sizes, border, options);
  for (int k = 0; k < axes.rank(); ++k) {
    pads[k] = {0, axes[k].count - all.shape()[all.shape().rank() - axes.rank() + k]};
  }
  return padded(all, pads, {});
}

// Our mean divides by the whole window. Where less of it counts, the same mean over ones says how
// much less.
Results lower_average_pool(NodeArgs& args) {
  const SlidingAxes axes = read_sliding_axes(args);
  const Value x = computable(args.value(0));
  Value mean = pool_over(x, Reduction::mean, axes, 0);
  SlidingAxes counted = axes;
  Shape extents;
  bool partial = false;
  for (SlidingAxis& axis : counted) {
    extents.push_back(x.shape()[extents.rank() + 2]);
    if (args.integer("count_include_pad", 0) == 1) {
      const Margin pads = std::exchange(axis.pads, {});
      extents.back() += pads.before + pads.after;
    }
    partial |= axis.pads.before > 0 || axis.reach() > extents.back();
  }
  if (partial) {
    mean = mean / pool_over(args.filled(x.type().dtype, extents, 1), Reduction::mean, counted, 0);
  }
  return {as_type(mean, args.input(0).dtype())};
}

// Finds where each window's first maximum, or first NaN, lies in the flattened input.
struct MaximumFinder {
  SlidingAxes axes;
  Shape shape;    // Of the input.
  Index strides;  // Of its flattened form.

  void operator()(const Call& call) const {
    const View<const double> in = call.in<double>();
    const View<std::int64_t> out = call.out<std::int64_t>();
    for_each_index(call.tile, [&](const Index& window) { out.at(window) = find(in, window); });
  }

  std::int64_t find(const View<const double>& in, const Index& window) const {
    Index first = window;
    Box taps;  // Those inside the input.
    for (int k = 0; k < axes.rank(); ++k) {
      const SlidingAxis& axis = axes[k];
      const std::int64_t start = first[k + 2] = window[k + 2] * axis.stride - axis.pads.before;
      taps.push_back(intersect(
          Interval{0, axis.size},
          {ceil_div(-start, axis.dilation), ceil_div(shape[k + 2] - start, axis.dilation)}));
    }
    std::int64_t position = -1;
    double best = 0;
    for_each_index(taps, [&](const Index& tap) {
      Index at = first;
      for (int k = 0; k < axes.rank(); ++k) at[k + 2] += tap[k] * axes[k].dilation;
      if (position >= 0 && (std::isnan(best) || in.at(at) <= best)) return;
      best = in.at(at);
      position = std::inner_product(at.begin(), at.end(), strides.begin(), std::int64_t{0});
    });
    return position;
  }
};

Value maximum_positions(const Value& x, const SlidingAxes& axes, const Shape& result,
                        bool column_major) {
  const Shape shape = x.shape();
  MaximumFinder finder{axes, shape, dense_strides(shape)};
  for (int axis = 2; column_major && axis < shape.rank(); ++axis) {
    finder.strides[axis] = axis == 2 ? 1 : checked_mul(finder.strides[axis - 1], shape[axis - 1]);
  }
  Read read{.border = Border::constant()};
  for (const SlidingAxis& axis : axes) {
    read.window.push_back({.scale = axis.stride, .offset = -axis.pads.before, .size = axis.span()});
  }
  return apply(Kernel{.name = "max_pool_indices",
                      .reads = {read},
                      .writes = {{.type = DType::i64, .shape = result}},
                      .run = finder},
               {as_type(x, DType::f64)})[0];
}

Results lower_max_pool(NodeArgs& args) {
  const SlidingAxes axes = read_sliding_axes(args);
  const Value x = computable(args.value(0));
  const Value maxima = pool_over(x, Reduction::max, axes, least_value(x.type().dtype));
  Results results = {as_type(maxima, args.input(0).dtype())};
  if (args.gives(1)) {
    const bool column_major = args.integer("storage_order", 0) == 1;
    results.emplace_back(maximum_positions(x, axes, maxima.shape(), column_major));
  }
  return results;
}

}  // namespace

std::span<const OnnxOp> pool_ops() {
  static constexpr OnnxOp ops[] = {
      {.type = "AveragePool",
       .lower = lower_average_pool,
       .attributes = "kernel_shape strides dilations pads ceil_mode=0|1 count_include_pad=0|1 "
                     "auto_pad=NOTSET|SAME_UPPER|SAME_LOWER|VALID",
       .stage = Stage::run},
      {.type = "MaxPool",
       .lower = lower_max_pool,
       .attributes = "kernel_shape strides dilations pads ceil_mode=0|1 storage_order=0|1 "
                     "auto_pad=NOTSET|SAME_UPPER|SAME_LOWER|VALID",
       .stage = Stage::run}};
  return ops;
}

}  // namespace mullion::detail::importer
