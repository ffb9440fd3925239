// Ops that keep every element, and rearrange axes.
#include <algorithm>

#include "mullion/core/detail/math.h"
#include "mullion/interop/onnx/op_table.h"

namespace mullion::detail::importer {
namespace {

Results lower_identity(NodeArgs& args) { return {args.input(0)}; }

// Outside training it drops nothing. Before opset 10 its mask has the input's type.
Results lower_dropout(NodeArgs& args) {
  const bool trains = args.has(2) && args.number(2).to_double() != 0;
  if (trains && (!args.has(1) || args.number(1).to_double() != 0)) {
    fail(ErrorCode::unsupported, "training is not supported; export the model for inference");
  }
  const ModelValue& x = args.input(0);
  if (!args.gives(1)) return {x};
  return {x, args.filled(args.opset() < 10 ? x.dtype() : DType::boolean, x.shape(), 1)};
}

Results lower_if(NodeArgs& args) {
  return {args.input(truth_of(args.node().inputs[2], &args.input(2)) ? 0 : 1)};
}

Results lower_transpose(NodeArgs& args) {
  const Value x = args.value(0);
  const std::optional<Integers> given = args.list("perm");
  Axes perm = axes_among(given, x.shape().rank(), x.shape().rank());
  if (!given) std::ranges::reverse(perm);
  return {transpose(x, perm)};
}

Results lower_reshape(NodeArgs& args) {
  const Value x = args.value(0);
  Shape shape(args.required_list("shape", 1));
  const bool zero_copies = args.integer("allowzero", 0) == 0;
  for (int axis = 0; zero_copies && axis < shape.rank(); ++axis) {
    if (shape[axis] != 0) continue;
    if (axis >= x.shape().rank()) {
      refuse_node("the 0 in ", shape, " copies axis ", axis, ", which shape ", x.shape(), " lacks");
    }
    shape[axis] = x.shape()[axis];
  }
  return {as_shape(x, shape)};
}

Results lower_squeeze(NodeArgs& args) {
  const Value x = args.value(0);
  const Shape from = x.shape();
  const Axes axes = axes_among(args.list("axes", 1), from.rank(), 0);
  // An empty input names no axis, whereas an empty attribute is as good as none.
  const bool every_one = axes.empty() && !args.has(1);
  Shape shape;
  for (int axis = 0; axis < from.rank(); ++axis) {
    if (every_one ? from[axis] != 1 : std::ranges::count(axes, axis) == 0) {
      shape.push_back(from[axis]);
    } else if (from[axis] != 1) {
      refuse_node("axis ", axis, " of shape ", from, " does not have extent 1");
    }
  }
  return {as_shape(x, shape)};
}

Results lower_unsqueeze(NodeArgs& args) {
  const Value x = args.value(0);
  const Integers given = args.required_list("axes", 1);
  const Shape from = x.shape();
  Shape shape = Shape::filled(from.rank() + static_cast<int>(given.size()), 1);
  const Axes axes = axes_among(given, shape.rank(), 0);
  for (int axis = 0, next = 0; axis < shape.rank(); ++axis) {
    if (std::ranges::count(axes, axis) == 0) shape[axis] = from[next++];
  }
  return {as_shape(x, shape)};
}

Results lower_flatten(NodeArgs& args) {
  const Value x = args.value(0);
  const Shape from = x.shape();
  const std::int64_t given = args.integer("axis", 1);
  const int cut = given == from.rank() ? from.rank() : axis_among(given, from.rank());
  const std::span extents(from.begin(), from.end());
  return {as_shape(x, {volume(Shape(extents.first(cut))), volume(Shape(extents.subspan(cut)))})};
}

struct Blocks {
  std::int64_t batch, channels, height, width;  // Of the input.
  std::int64_t size;
  bool depth_first;  // Whether a block's position varies more slowly than the channel.
};

Blocks read_blocks(NodeArgs& args) {
  const Shape shape = args.input(0).shape();
  const std::int64_t size = args.attributes().integer("blocksize");
  if (shape.rank() != 4) refuse_node("it needs 4 axes, but its input has the shape ", shape);
  if (size < 1) refuse_node("\"blocksize\" must be at least 1, but is ", size);
  return {shape[0], shape[1], shape[2], shape[3], size, args.word("mode", "DCR") == "DCR"};
}

std::int64_t exact_share(std::int64_t extent, std::int64_t parts, int axis) {
  if (extent % parts == 0) return extent / parts;
  refuse_node("axis ", axis, " has ", extent, " elements, which is not a multiple of ", parts);
}

Results lower_depth_to_space(NodeArgs& args) {
  const auto [n, depth, h, w, size, depth_first] = read_blocks(args);
  const std::int64_t c = exact_share(depth, checked_mul(size, size), 1);
  const Value x = args.value(0);
  const Value cells = depth_first
                          ? transpose(reshape(x, {n, size, size, c, h, w}), {0, 3, 4, 1, 5, 2})
                          : transpose(reshape(x, {n, c, size, size, h, w}), {0, 1, 4, 2, 5, 3});
  return {reshape(cells, {n, c, checked_mul(h, size), checked_mul(w, size)})};
}

Results lower_space_to_depth(NodeArgs& args) {
  const auto [n, c, height, width, size, depth_first] = read_blocks(args);
  const std::int64_t h = exact_share(height, size, 2);
  const std::int64_t w = exact_share(width, size, 3);
  const Value cells = transpose(reshape(args.value(0), {n, c, h, size, w, size}),
                                depth_first ? Axes{0, 3, 5, 1, 2, 4} : Axes{0, 1, 3, 5, 2, 4});
  return {reshape(cells, {n, checked_mul(c, checked_mul(size, size)), h, w})};
}

}  // namespace

std::span<const OnnxOp> reshaping_ops() {
  static constexpr OnnxOp ops[] = {
      {"DepthToSpace", lower_depth_to_space, "blocksize mode=DCR|CRD"},
      {"Dropout", lower_dropout, "ratio seed is_test consumed_inputs", 3, 1},
      {"Flatten", lower_flatten, "axis"},
      {"Identity", lower_identity},
      {"If", lower_if, "", 3, 2},
      {"Reshape", lower_reshape, "shape allowzero=0|1 consumed_inputs", 2, 1},
      {"SpaceToDepth", lower_space_to_depth, "blocksize mode=DCR|CRD"},
      {"Squeeze", lower_squeeze, "axes", 2, 1},
      {"Transpose", lower_transpose, "perm"},
      {"Unsqueeze", lower_unsqueeze, "axes", 2, 1}};
  return ops;
}

}  // namespace mullion::detail::importer
