// Ops that choose, repeat or add elements along axes.
#include <algorithm>

#include "mullion/core/detail/math.h"
#include "mullion/interop/onnx/op_table.h"
#include "mullion/windows/detail/broadcast.h"

namespace mullion::detail::importer {
namespace {

Border pad_border(NodeArgs& args) {
  const std::string mode = args.word("mode", "constant");
  if (mode == "edge") return Border::edge();
  if (mode == "reflect") return Border::reflect();
  if (mode == "wrap") return Border::wrap();
  // Some exporters leave out the value by giving an empty tensor.
  const bool given = args.has(2) && volume(args.input(2).shape()) > 0;
  return Border::constant(given ? args.number(2) : args.real("value", 0));
}

Results lower_pad(NodeArgs& args) {
  const Value x = args.value(0);
  const int rank = x.shape().rank();
  const Integers widths = args.required_list(args.opset() == 1 ? "paddings" : "pads", 1);
  const Axes axes = axes_among(args.list("axes", 3), rank, rank);
  expect_count("\"pads\"", widths.size(), 2 * axes.size());
  Padding pads;
  for (std::size_t k = 0; k < axes.size(); ++k)
    pads.push_back({widths[k], widths[axes.size() + k]});
  return {padded(x, pads, {.axes = axes, .border = pad_border(args)})};
}

Results lower_center_crop_pad(NodeArgs& args) {
  const Value x = args.value(0);
  const Shape shape = x.shape();
  const Axes axes = axes_among(args.list("axes"), shape.rank(), shape.rank());
  const Shape sizes = shape_from(args.integers(1));
  expect_count("the shape", sizes.rank(), axes.size());
  Padding pads;
  for (int k = 0; k < sizes.rank(); ++k) {
    const std::int64_t change = sizes[k] - shape[axes[k]];
    pads.push_back({change / 2, change - change / 2});
  }
  return {padded(x, pads, {.axes = axes})};
}

Results lower_slice(NodeArgs& args) {
  const Value x = args.value(0);
  const Integers starts = args.required_list("starts", 1);
  const Integers ends = args.required_list("ends", 2);
  const Axes axes = axes_among(args.list("axes", 3), x.shape().rank(), starts.size());
  const Integers steps = args.has(4) ? args.integers(4) : Integers(starts.size(), 1);
  expect_count("\"ends\"", ends.size(), starts.size());
  expect_count("\"axes\"", axes.size(), starts.size());
  expect_count("\"steps\"", steps.size(), starts.size());
  PerAxis<Range> ranges;
  for (std::size_t k = 0; k < axes.size(); ++k) {
    // A start before the axis is its first element even going backwards, where NumPy takes none.
    ranges.push_back({std::max(starts[k], -x.shape()[axes[k]]), ends[k], steps[k]});
  }
  bool whole = true;
  for (std::size_t k = 0; k < axes.size(); ++k) {
    whole = whole && starts[k] == 0 && ends[k] >= x.shape()[axes[k]] && steps[k] == 1;
  }
  return {whole ? x : slice(x, ranges, axes)};
}

// All parts but the last have one size.
Integers default_split(NodeArgs& args, std::int64_t extent) {
  const auto count = std::ssize(args.node().outputs);
  if (const std::int64_t asked = args.integer("num_outputs", count); asked != count) {
    refuse_node("\"num_outputs\" is ", asked, ", but the node has ", count);
  }
  Integers sizes(count, ceil_div(extent, count));
  sizes.back() = extent - checked_mul(sizes[0], count - 1);
  if (sizes.back() < 0 || (args.opset() < 18 && extent % count != 0)) {
    refuse_node("an axis of ", extent, " elements does not split into ", count, " parts");
  }
  return sizes;
}

Results lower_split(NodeArgs& args) {
  const Value x = args.value(0);
  const int axis = axis_among(args.integer("axis", 0), x.shape().rank());
  Integers sizes = args.list("split", 1).value_or(Integers());
  if (sizes.empty()) {
    sizes = default_split(args, x.shape()[axis]);
  } else if (args.attributes().has("num_outputs")) {
    refuse_node(R"(it has both "split" and "num_outputs")");
  }
  expect_count("\"split\"", sizes.size(), args.node().outputs.size());
  const std::vector<Value> parts = split_sizes(x, sizes, axis);
  return {parts.begin(), parts.end()};
}

Results lower_concat(NodeArgs& args) {
  const std::vector<Value> parts = args.values();
  const std::int64_t axis =
      args.opset() < 4 ? args.integer("axis", 1) : args.attributes().integer("axis");
  return {concat(parts, axis_among(axis, parts[0].shape().rank()))};
}

Results lower_expand(NodeArgs& args) {
  const Value x = args.value(0);
  const Shape shape = broadcast_shape(x.shape(), shape_from(args.integers(1)));
  return {shape == x.shape() ? x : broadcast(x, shape)};
}

Results lower_tile(NodeArgs& args) {
  const Value x = args.value(0);
  const Shape shape = x.shape();
  const Axes axes = axes_among(args.list("axis", 2), shape.rank(), shape.rank());
  const Shape repeats = shape_from(args.integers(1));
  expect_count("\"repeats\"", repeats.rank(), axes.size());
  Padding pads;
  for (int k = 0; k < repeats.rank(); ++k) {
    pads.push_back({0, checked_mul(repeats[k] - 1, shape[axes[k]])});
  }
  return {padded(x, pads, {.axes = axes, .border = Border::wrap()})};
}

}  // namespace

std::span<const OnnxOp> selecting_ops() {
  static constexpr OnnxOp ops[] = {
      {"CenterCropPad", lower_center_crop_pad, "axes", 2, 1},
      {"Concat", lower_concat, "axis", OnnxOp::all},
      {"Expand", lower_expand, "", 2, 1},
      {"Pad", lower_pad, "mode=constant|reflect|edge|wrap paddings pads value", 4, 1},
      {"Slice", lower_slice, "starts ends axes", 5, 1},
      {"Split", lower_split, "axis split num_outputs", 2, 1},
      {"Tile", lower_tile, "", 3, 1}};
  return ops;
}

}  // namespace mullion::detail::importer
