// The typed forms of sample, and what is built on it. Coordinates are ordinary ops on iotas, so the
// planner can bound them, and graph files need no more ops.
#include <algorithm>
#include <cmath>
#include <functional>

#include "mullion/core/detail/text.h"
#include "mullion/kernels/detail/op.h"
#include "mullion/kernels/sampling.h"

namespace mullion::detail {
namespace {

// The index on the rows or the columns of an image, to be broadcast over the other.
Value index_on(const Value& x, int axis, const Shape& sizes, DType type) {
  Graph graph = GraphAccess::graph_of(x);
  return apply_iota(graph, axis == 0 ? Shape{sizes[0], 1} : Shape{1, sizes[1]}, axis, type);
}

// Refuses what `sample` would, before any op is added.
void check_warp(const char* op, const Value& x, const Shape& sizes, const WarpOptions& options) {
  if (sizes.rank() != 2 || sizes[0] < 0 || sizes[1] < 0) {
    fail(ErrorCode::invalid_argument, op, ": needs the rows and the columns of its result, not ",
         sizes);
  }
  Graph trial;
  const Value image = trial.input(x.name(), x.type(), x.shape());
  const Value at = trial.input<float>(x.name() + " coordinates", sizes);
  apply_sample(image, {at, at}, {options.axis, options.mode, options.border});
}

void expect_floats(const char* op, const Value& numbers, bool fits, const char* shape) {
  const DType type = numbers.type().dtype;
  if (fits && (type == DType::f32 || type == DType::f64)) return;
  fail(ErrorCode::invalid_argument, op, ": ", describe(numbers), " must be f32 or f64, of shape ",
       shape);
}

Value warped(const Value& x, const std::function<TensorOrNumber(int)>& entry, bool perspective,
             DType type, const Shape& sizes, const WarpOptions& options) {
  const Value row = index_on(x, 0, sizes, type);
  const Value column = index_on(x, 1, sizes, type);
  const auto line = [&](int k) {
    const Value across = apply_binary("mul", column, entry(3 * k));
    return across +
           apply_binary("add", apply_binary("mul", row, entry(3 * k + 1)), entry(3 * k + 2));
  };
  std::vector<Value> at = {line(1), line(0)};
  if (perspective) {
    const Value scale = 1 / line(2);
    at = {at[0] * scale, at[1] * scale};
  }
  return apply_sample(x, at, {options.axis, options.mode, options.border});
}

}  // namespace

Value apply_sample(const Value& x, const std::vector<Value>& coordinates,
                   const SampleOptions& options) {
  const char* mode = options.mode == Interpolation::nearest  ? "nearest"
                     : options.mode == Interpolation::linear ? "linear"
                                                             : "another";
  Attributes fields = {{"axis", options.axis}, {"mode", mode}};
  add_border(fields, "border", options.border);
  std::vector<Value> inputs = coordinates;
  inputs.insert(inputs.begin(), x);
  return apply_built_in("sample", inputs, std::move(fields))[0];
}

Value apply_warp(const Value& x, const std::vector<double>& matrix, const Shape& sizes,
                 const WarpOptions& options) {
  check_warp("warp", x, sizes, options);
  const bool usable =
      std::all_of(matrix.begin(), matrix.end(), [](double v) { return std::abs(v) < 1e38; });
  if (!usable || (matrix.size() != 6 && matrix.size() != 9)) {
    fail(ErrorCode::invalid_argument, "warp: the matrix must be 6 or 9 finite numbers, but has ",
         matrix.size(), usable ? "" : ", not all of them finite");
  }
  // Beyond this size, an f32 is coarser than a hundredth of a pixel.
  constexpr std::int64_t largest_in_f32 = 1 << 16;
  const Shape shape = x.shape();
  const bool large = std::max({sizes[0], sizes[1], *std::max_element(shape.begin(), shape.end())}) >
                     largest_in_f32;
  return warped(
      x, [&](int k) { return Scalar(matrix[k]); }, matrix.size() == 9,
      large ? DType::f64 : DType::f32, sizes, options);
}

Value apply_warp(const Value& x, const Value& matrix, const Shape& sizes,
                 const WarpOptions& options) {
  check_warp("warp", x, sizes, options);
  const bool perspective = matrix.shape() == Shape{3, 3};
  expect_floats("warp", matrix, perspective || matrix.shape() == Shape{2, 3}, "[2, 3] or [3, 3]");
  const auto entry = [&](int k) { return slice(matrix, {{k / 3, k / 3 + 1}, {k % 3, k % 3 + 1}}); };
  return warped(x, entry, perspective, matrix.type().dtype, sizes, options);
}

Value apply_crop(const Value& x, const Value& box, const Shape& sizes, const WarpOptions& options) {
  check_warp("crop_and_resize", x, sizes, options);
  Shape each = box.shape();
  expect_floats("crop_and_resize", box, each.rank() > 0 && each.back() == 4, "[..., 4]");
  each.back() = 1;
  each.push_back(1);
  const auto side = [&](int k) { return reshape(slice(box, {{k, k + 1}}), each); };
  std::vector<Value> at;
  for (const int axis : {0, 1}) {
    const Value first = side(axis);
    const Value step = (side(axis + 2) - first) / std::max<std::int64_t>(sizes[axis], 1);
    at.push_back((index_on(x, axis, sizes, box.type().dtype) + 0.5) * step + (first - 0.5));
  }
  return apply_sample(x, at, {options.axis, options.mode, options.border});
}

}  // namespace mullion::detail
