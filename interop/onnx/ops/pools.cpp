// MaxPool and AveragePool.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "mullion/core/detail/math.h"
#include "mullion/core/detail/walk.h"
#include "mullion/interop/onnx/op_table.h"
#include "mullion/windows/apply.h"

namespace mullion::detail::importer {
namespace {

// Window i, of `count`, reads i * stride - pads.before + [0, size) * dilation.
struct PoolAxis {
  std::int64_t size = 1;
  std::int64_t stride = 1;
  std::int64_t dilation = 1;
  Margin pads = {};
  std::int64_t count = 0;

  std::int64_t span() const { return checked_add(checked_mul(size - 1, dilation), 1); }
  // One past the last element that any window reads.
  std::int64_t reach() const { return checked_add((count - 1) * stride - pads.before, span()); }
};
// One for each axis after the batch and the channels.
using PoolAxes = PerAxis<PoolAxis>;

Integers pool_list(NodeArgs& args, const char* attribute, int count, std::int64_t least) {
  if (!args.attributes().has(attribute)) return Integers(count, least);
  Integers entries = args.attributes().integers(attribute);
  expect_count(quote(attribute), entries.size(), count);
  for (const std::int64_t entry : entries) {
    if (entry < least) refuse_node(quote(attribute), " holds ", entry, ", which is below ", least);
  }
  return entries;
}

Margin same_padding(const PoolAxis& axis, std::int64_t extent, bool upper) {
  const std::int64_t last_start = (ceil_div(extent, axis.stride) - 1) * axis.stride;
  const std::int64_t total =
      std::max<std::int64_t>(0, checked_add(last_start - extent, axis.span()));
  return upper ? Margin{total / 2, total - total / 2} : Margin{total - total / 2, total / 2};
}

// Rounding up never adds a window that starts behind the input.
std::int64_t window_count(const PoolAxis& axis, std::int64_t extent, bool round_up) {
  const std::int64_t inside = checked_add(extent, axis.pads.before);
  const std::int64_t room = checked_add(inside, axis.pads.after) - axis.span();
  if (!round_up) return floor_div(room, axis.stride) + 1;
  const std::int64_t last = ceil_div(room, axis.stride);
  return last >= ceil_div(inside, axis.stride) ? last : last + 1;
}

PoolAxes read_pool_axes(NodeArgs& args) {
  const Shape shape = args.input(0).shape();
  const int count = shape.rank() - 2;
  if (count < 1) refuse_node("it needs at least 3 axes, but its input has the shape ", shape);
  if (!args.attributes().has("kernel_shape")) refuse_node("\"kernel_shape\" is missing");
  const Integers sizes = pool_list(args, "kernel_shape", count, 1);
  const Integers strides = pool_list(args, "strides", count, 1);
  const Integers dilations = pool_list(args, "dilations", count, 1);
  const Integers pads = pool_list(args, "pads", 2 * count, 0);
  const std::string rule = args.word("auto_pad", "NOTSET");
  if (rule != "NOTSET" && std::ranges::max(pads) > 0) {
    refuse_node(R"(it has both "pads" and "auto_pad")");
  }
  PoolAxes axes;
  for (int k = 0; k < count; ++k) {
    const std::int64_t extent = shape[k + 2];
    PoolAxis axis{sizes[k], strides[k], dilations[k], {pads[k], pads[count + k]}};
    if (rule.starts_with("SAME")) axis.pads = same_padding(axis, extent, rule == "SAME_UPPER");
    axis.count = window_count(axis, extent, rule == "NOTSET" && args.integer("ceil_mode", 0) == 1);
    if (axis.count < 1) {
      refuse_node("a window of ", axis.span(), " does not fit axis ", k + 2, " of shape ", shape);
    }
    axes.push_back(axis);
  }
  return axes;
}

// Our pool has one window for each stride of its input, and anchors it on a tap. Padding that this
// cannot express is added first, and surplus windows are dropped.
Value pool_over(const Value& x, Reduction kind, const PoolAxes& axes, Scalar fill) {
  Padding pads;
  Shape sizes;
  SlidingOptions options;
  for (const PoolAxis& axis : axes) {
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
  const PoolAxes axes = read_pool_axes(args);
  const Value x = computable(args.value(0));
  Value mean = pool_over(x, Reduction::mean, axes, 0);
  PoolAxes counted = axes;
  Shape extents;
  bool partial = false;
  for (PoolAxis& axis : counted) {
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
  PoolAxes axes;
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
      const PoolAxis& axis = axes[k];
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

Value maximum_positions(const Value& x, const PoolAxes& axes, const Shape& result,
                        bool column_major) {
  const Shape shape = x.shape();
  MaximumFinder finder{axes, shape, dense_strides(shape)};
  for (int axis = 2; column_major && axis < shape.rank(); ++axis) {
    finder.strides[axis] = axis == 2 ? 1 : checked_mul(finder.strides[axis - 1], shape[axis - 1]);
  }
  Read read{.border = Border::constant()};
  for (const PoolAxis& axis : axes) {
    read.window.push_back({.scale = axis.stride, .offset = -axis.pads.before, .size = axis.span()});
  }
  return apply(Kernel{.name = "max_pool_indices",
                      .reads = {read},
                      .writes = {{.type = DType::i64, .shape = result}},
                      .run = finder},
               {as_type(x, DType::f64)})[0];
}

Results lower_max_pool(NodeArgs& args) {
  const PoolAxes axes = read_pool_axes(args);
  const Value x = computable(args.value(0));
  const Value maxima = pool_over(x, Reduction::max, axes, least_value(x.type().dtype));
  Results results = {as_type(maxima, args.input(0).dtype())};
  const std::vector<std::string>& outputs = args.node().outputs;
  if (outputs.size() > 1 && !outputs[1].empty()) {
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
