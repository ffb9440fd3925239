#include "mullion/interop/onnx/ops/sliding.h"

#include <algorithm>

namespace mullion::detail::importer {
namespace {

Margin same_padding(const SlidingAxis& axis, std::int64_t extent, bool upper) {
  const std::int64_t last_start = (ceil_div(extent, axis.stride) - 1) * axis.stride;
  return halved(std::max<std::int64_t>(0, checked_add(last_start - extent, axis.span())), upper);
}

// Rounding up never adds a window that starts behind the input.
std::int64_t window_count(const SlidingAxis& axis, std::int64_t extent, bool round_up) {
  const std::int64_t inside = checked_add(extent, axis.pads.before);
  const std::int64_t room = checked_add(inside, axis.pads.after) - axis.span();
  if (!round_up) return floor_div(room, axis.stride) + 1;
  const std::int64_t last = ceil_div(room, axis.stride);
  return last >= ceil_div(inside, axis.stride) ? last : last + 1;
}

Integers window_sizes(NodeArgs& args, int count, const std::optional<Shape>& weights) {
  const bool listed = args.attributes().has("kernel_shape");
  if (!weights && !listed) refuse_node("\"kernel_shape\" is missing");
  if (!weights) return sliding_list(args, "kernel_shape", count, 1);
  if (weights->rank() != count + 2 || volume(*weights) == 0) {
    refuse_node("weights of shape ", *weights, " do not fit an input of shape ",
                args.input(0).shape());
  }
  Integers sizes(weights->begin() + 2, weights->end());
  if (listed && sliding_list(args, "kernel_shape", count, 1) != sizes) {
    refuse_node("\"kernel_shape\" differs from that of the weights, which are ", *weights);
  }
  return sizes;
}

}  // namespace

Integers sliding_list(NodeArgs& args, const char* attribute, int count, std::int64_t least) {
  if (!args.attributes().has(attribute)) return Integers(count, least);
  Integers entries = args.attributes().integers(attribute);
  expect_count(quote(attribute), entries.size(), count);
  for (const std::int64_t entry : entries) {
    if (entry < least) refuse_node(quote(attribute), " holds ", entry, ", which is below ", least);
  }
  return entries;
}

Margin halved(std::int64_t total, bool upper) {
  return upper ? Margin{total / 2, total - total / 2} : Margin{total - total / 2, total / 2};
}

SlidingAxes listed_sliding_axes(NodeArgs& args, const std::optional<Shape>& weights) {
  const Shape shape = args.input(0).shape();
  const int count = shape.rank() - 2;
  if (count < 1) refuse_node("it needs at least 3 axes, but its input has the shape ", shape);
  const Integers sizes = window_sizes(args, count, weights);
  const Integers strides = sliding_list(args, "strides", count, 1);
  const Integers dilations = sliding_list(args, "dilations", count, 1);
  const Integers pads = sliding_list(args, "pads", 2 * count, 0);
  if (args.word("auto_pad", "NOTSET") != "NOTSET" && std::ranges::max(pads) > 0) {
    refuse_node(R"(it has both "pads" and "auto_pad")");
  }
  SlidingAxes axes;
  for (int k = 0; k < count; ++k) {
    axes.push_back({sizes[k], strides[k], dilations[k], {pads[k], pads[count + k]}});
  }
  return axes;
}

SlidingAxes read_sliding_axes(NodeArgs& args, const std::optional<Shape>& weights) {
  const Shape shape = args.input(0).shape();
  const std::string rule = args.word("auto_pad", "NOTSET");
  SlidingAxes axes = listed_sliding_axes(args, weights);
  for (int k = 0; k < axes.rank(); ++k) {
    const std::int64_t extent = shape[k + 2];
    SlidingAxis& axis = axes[k];
    if (rule.starts_with("SAME")) axis.pads = same_padding(axis, extent, rule == "SAME_UPPER");
    axis.count = window_count(axis, extent, rule == "NOTSET" && args.integer("ceil_mode", 0) == 1);
    if (axis.count < 1) {
      refuse_node("a window of ", axis.span(), " does not fit axis ", k + 2, " of shape ", shape);
    }
  }
  return axes;
}

}  // namespace mullion::detail::importer
