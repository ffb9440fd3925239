// Ops that read a tensor at indices or coordinates.
#include "mullion/kernels/sampling.h"

#include <algorithm>

#include "mullion/interop/onnx/op_table.h"

namespace mullion::detail::importer {
namespace {

// The indices, from 0, as few ranges as going from left to right makes them.
std::vector<Range> gathered_ranges(Integers indices, std::int64_t extent) {
  for (std::int64_t& index : indices) {
    if (index < -extent || index >= extent) {
      refuse_node("index ", index, " is outside an axis of ", extent, " elements");
    }
    if (index < 0) index += extent;
  }
  std::vector<Range> ranges;
  for (std::size_t first = 0, last = 0; first < indices.size(); first = ++last) {
    const std::int64_t gap = first + 1 < indices.size() ? indices[first + 1] - indices[first] : 0;
    const std::int64_t step = gap == 0 ? 1 : gap;
    while (last + 1 < indices.size() && indices[last + 1] - indices[last] == step) ++last;
    const std::int64_t end = indices[last] + (step > 0 ? 1 : -1);
    ranges.push_back({indices[first], end < 0 ? std::nullopt : std::optional(end), step});
  }
  if (ranges.empty()) ranges.push_back({0, 0});
  return ranges;
}

// Coordinates are clamped to the range of i32.
void expect_addressable(const Shape& shape) {
  for (const std::int64_t extent : shape) {
    if (extent <= INT32_MAX) continue;
    fail(ErrorCode::limit, "it indexes at most ", INT32_MAX, " elements on an axis, but has ",
         extent);
  }
}

// Counted from the front of an axis of `extent` elements.
Value indices_from_zero(const Value& given, std::int64_t extent) {
  if (!is_integer(given.type().dtype)) {
    refuse_node("its indices must be integers, but are ", given.type().dtype);
  }
  expect_addressable({extent, volume(given.shape())});
  const Value indices = as_type(given, DType::i64);
  return select(indices < 0, indices + extent, indices);
}

// Entry k of the last axis.
Value entry_of(const Value& x, std::int64_t k) {
  const Shape shape = x.shape();
  return reshape(slice(x, {{k, k + 1}}), Shape(std::span(shape.begin(), shape.rank() - 1)));
}

// Indices that are known, and make few ranges, are slices.
Results lower_gather(NodeArgs& args) {
  constexpr std::size_t most_slices = 64;
  constexpr std::int64_t bytes_of_a_slice = 4096;  // In a graph and in its plan, roughly.
  const Value x = args.value(0);
  const Shape from = x.shape();
  const int axis = axis_among(args.integer("axis", 0), from.rank());
  std::vector<Range> ranges;
  if (args.input(1).known) ranges = gathered_ranges(args.integers(1), from[axis]);
  if (ranges.empty() || ranges.size() > most_slices) {
    return {apply_sample(x, {indices_from_zero(args.value(1), from[axis])}, {.axis = axis})};
  }
  args.allowance().spend(std::ssize(ranges) - 1, bytes_of_a_slice);
  std::vector<Value> parts;
  parts.reserve(ranges.size());
  for (const Range& range : ranges) parts.push_back(slice(x, {range}, {axis}));
  Shape shape(std::span(from.begin(), axis));
  for (const std::int64_t extent : args.input(1).shape()) shape.push_back(extent);
  for (int after = axis + 1; after < from.rank(); ++after) shape.push_back(from[after]);
  return {as_shape(parts.size() == 1 ? parts[0] : concat(parts, axis), shape)};
}

Results lower_gather_elements(NodeArgs& args) {
  const Shape from = args.input(0).shape();
  const Shape shape = args.input(1).shape();
  const int axis = axis_among(args.integer("axis", 0), from.rank());
  std::vector<Value> coordinates;
  for (int k = 0; k < from.rank(); ++k) {
    if (shape.rank() != from.rank() || (k != axis && shape[k] > from[k])) {
      refuse_node("indices of shape ", shape, " do not fit an input of shape ", from);
    }
    coordinates.push_back(k == axis ? indices_from_zero(args.value(1), from[k])
                                    : args.indices_along(shape, k));
  }
  return {apply_sample(args.value(0), coordinates, {})};
}

// The last axis of input 1 lists an index for each of the first axes of input 0.
std::vector<Value> listed_coordinates(NodeArgs& args) {
  const Shape from = args.input(0).shape();
  const Shape shape = args.input(1).shape();
  if (shape.rank() == 0 || shape.back() < 1 || shape.back() > from.rank()) {
    refuse_node("indices of shape ", shape, " do not fit an input of shape ", from);
  }
  std::vector<Value> coordinates(shape.back());
  for (int k = 0; k < shape.back(); ++k) {
    coordinates[k] = indices_from_zero(entry_of(args.value(1), k), from[k]);
  }
  return coordinates;
}

Results lower_gather_nd(NodeArgs& args) {
  return {apply_sample(args.value(0), listed_coordinates(args), {})};
}

// This is how an assignment to a slice is exported. The updates' numbers, from 1, are scattered,
// and each element then looks up the update that it got, if any.
Results lower_scatter_nd(NodeArgs& args) {
  const Value x = args.value(0);
  const Shape from = x.shape();
  std::vector<Value> at = listed_coordinates(args);
  const std::span extents(from.begin(), from.end());
  const Shape places(extents.first(at.size()));
  Shape needed = at[0].shape();
  Shape rows = {volume(needed)};
  for (const std::int64_t extent : extents.subspan(at.size())) {
    needed.push_back(extent);
    rows.push_back(extent);
  }
  if (args.input(2).shape() != needed) {
    refuse_node("it needs updates of shape ", needed, ", but has ", args.input(2).shape());
  }
  if (volume(needed) == 0) return {x};
  for (Value& coordinate : at) coordinate = as_shape(coordinate, {rows[0]});
  const Value numbers = apply_scatter_add(args.indices_along({rows[0]}, 0) + 1, at, places);
  const Value updates = apply_sample(as_shape(args.value(2), rows), {numbers - 1}, {});
  return {select(as_shape(numbers, extended(places, from.rank())) > 0, updates, x)};
}

// Keys' cubic with a = -0.75, at a distance of up to 1, and of 1 to 2.
Value near_cubic(const Value& t) { return (t * 1.25 - 2.25) * t * t + 1; }
Value far_cubic(const Value& t) { return ((t * -0.75 + 3.75) * t - 6) * t + 3; }

// Blends four elements along each of the coordinates from k on. The border applies to each element.
Value cubic_sample(const Value& x, std::vector<Value> at, std::size_t k,
                   const SampleOptions& options) {
  if (k == at.size()) return apply_sample(x, at, options);
  const Value below = floor(at[k]);
  const Value t = at[k] - below;
  const Value weights[] = {far_cubic(t + 1), near_cubic(t), near_cubic(1 - t), far_cubic(2 - t)};
  Value sum;
  for (int tap = 0; tap < 4; ++tap) {
    at[k] = below + (tap - 1);
    const Value term = cubic_sample(x, at, k + 1, options) * weights[tap];
    sum = tap == 0 ? term : sum + term;
  }
  return sum;
}

Border grid_border(NodeArgs& args, bool corners) {
  const std::string mode = args.word("padding_mode", "zeros");
  if (mode == "zeros") return Border::constant();
  if (mode == "border") return Border::edge();
  return corners ? Border::reflect() : Border::symmetric();
}

// The item of the batch, and then a place on each axis of the image. The grid lists those
// backwards, from -1 to 1.
std::vector<Value> grid_coordinates(NodeArgs& args, bool corners) {
  const Shape from = args.input(0).shape();
  const Value grid = computable(args.value(1));
  std::vector<Value> at = {args.indices_along(extended({from[0]}, from.rank() - 1), 0)};
  for (int axis = 2; axis < from.rank(); ++axis) {
    const Value place = entry_of(grid, from.rank() - 1 - axis) + 1;
    const auto extent = static_cast<double>(from[axis]);
    at.push_back(corners ? place * ((extent - 1) / 2) : place * (extent / 2) - 0.5);
  }
  return at;
}

// The grid differs from item to item, so the batch is sampled too, behind the channels.
Results lower_grid_sample(NodeArgs& args) {
  const Shape from = args.input(0).shape();
  const Shape grid = args.input(1).shape();
  if (from.rank() < 3 || from.rank() > 5 || grid.rank() != from.rank() || grid[0] != from[0] ||
      grid.back() != from.rank() - 2) {
    refuse_node("a grid of shape ", grid, " does not fit an input of shape ", from);
  }
  const bool corners = args.integer("align_corners", 0) == 1;
  const std::string mode = args.word("mode", "linear");
  Axes swap = axes_among(std::nullopt, from.rank(), from.rank());
  std::swap(swap[0], swap[1]);
  const Value x = transpose(computable(args.value(0)), swap);
  const std::vector<Value> at = grid_coordinates(args, corners);
  const SampleOptions options{
      1, mode.ends_with("linear") ? Interpolation::linear : Interpolation::nearest,
      grid_border(args, corners)};
  const Value y =
      mode.ends_with("cubic") ? cubic_sample(x, at, 1, options) : apply_sample(x, at, options);
  return {as_type(transpose(y, swap), args.input(0).dtype())};
}

}  // namespace

std::span<const OnnxOp> sampling_ops() {
  static constexpr OnnxOp ops[] = {
      {"Gather", lower_gather, "axis", 2, 1, OnnxOp::all, Stage::any, true},
      {"GatherElements", lower_gather_elements, "axis", 2},
      {"GatherND", lower_gather_nd, "batch_dims=0", 2},
      {"GridSample", lower_grid_sample,
       "align_corners=0|1 mode=nearest|linear|bilinear|cubic|bicubic "
       "padding_mode=zeros|border|reflection",
       2},
      {"ScatterND", lower_scatter_nd, "reduction=none", 3}};
  return ops;
}

}  // namespace mullion::detail::importer
