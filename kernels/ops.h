// The built-in ops. Each adds to the graph of its inputs, and throws at once if they do not fit.
// Axes may be negative. Where `axes` is left empty, it means the last axes, one for each entry of
// the op's other lists.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "mullion/kernels/carried_ops.h"
#include "mullion/kernels/dense_ops.h"
#include "mullion/kernels/parameters.h"
#include "mullion/kernels/scalar_ops.h"
#include "mullion/windows/access_window.h"
#include "mullion/windows/graph.h"

namespace mullion {

using Axes = std::vector<int>;

// ---- Movement: every type, bit for bit ----

struct PadOptions {
  Axes axes = {};
  Border border = Border::constant();
  Index interior = {};  // Fill between elements; with a constant border only.
};
// Negative widths crop.
Value pad(const Value& x, const Padding& pads, const PadOptions& options = {});
Value unpad(const Value& x, const Padding& pads, const Axes& axes = {});

struct AlignOptions {
  std::int64_t bytes = 0;  // Give this or `multiple`.
  std::int64_t multiple = 0;
  int axis = -1;
  std::int64_t before = 0;
  std::optional<Scalar> value = {};
};
Value align(const Value& x, const AlignOptions& options);

// NumPy's start:end:step.
struct Range {
  std::optional<std::int64_t> start = {};
  std::optional<std::int64_t> end = {};
  std::int64_t step = 1;
};
Value slice(const Value& x, const PerAxis<Range>& ranges, const Axes& axes = {});

std::vector<Value> split(const Value& x, std::int64_t count, int axis);
std::vector<Value> split_sizes(const Value& x, const std::vector<std::int64_t>& sizes, int axis);
Value concat(const std::vector<Value>& parts, int axis);
Value roll(const Value& x, const Index& shifts, const Axes& axes = {});
// `axis` counts the frames, and a new last axis holds each.
Value frame(const Value& x, std::int64_t size, std::int64_t step = 1, int axis = -1);
Value transpose(const Value& x, const Axes& perm);
// One extent may be -1.
Value reshape(const Value& x, const Shape& shape);
Value broadcast(const Value& x, const Shape& shape);
// `starts` is an i32 or i64 vector, read at run time and clamped so that the slice fits.
Value dynamic_slice(const Value& x, const Value& starts, const Shape& sizes);
Value dynamic_update_slice(const Value& x, const Value& update, const Value& starts);

// ---- Compute ----

struct CastOptions {
  bool saturate = false;  // To an integer: round half to even, and clamp.
};
Value cast(const Value& x, DType to, const CastOptions& options = {});

// Two inputs have one type, and are broadcast. Integers wrap, and NaN propagates.
Value operator+(const Value& a, const Value& b);
Value operator-(const Value& a, const Value& b);
Value operator*(const Value& a, const Value& b);
Value operator/(const Value& a, const Value& b);
Value operator+(const Value& a, Scalar b);
Value operator-(const Value& a, Scalar b);
Value operator*(const Value& a, Scalar b);
Value operator/(const Value& a, Scalar b);
Value operator+(Scalar a, const Value& b);
Value operator-(Scalar a, const Value& b);
Value operator*(Scalar a, const Value& b);
Value operator/(Scalar a, const Value& b);
Value operator-(const Value& x);
Value min(const Value& a, const Value& b);
Value max(const Value& a, const Value& b);
Value min(const Value& a, Scalar b);
Value max(const Value& a, Scalar b);
Value min(Scalar a, const Value& b);
Value max(Scalar a, const Value& b);
Value abs(const Value& x);
Value sqrt(const Value& x);

struct SlidingOptions {
  Axes axes = {};
  Index anchor = {};  // By default, size / 2.
  Index strides = {};
  Index dilations = {};
};
// Correlation with row-major weights of shape `size`. Taps of weight 0 are skipped, even over NaN.
Value stencil(const Value& x, const Shape& size, const std::vector<double>& weights,
              const Border& border, const SlidingOptions& options = {});

enum class Reduction : std::uint8_t { sum, mean, max, min, median };
// `mean` divides by the whole window. That of a `median` holds an odd number of elements.
Value pool(const Value& x, Reduction kind, const Shape& size, const Border& border,
           const SlidingOptions& options = {});

struct ReduceOptions {
  bool keep_dims = false;
};
// Over exactly these axes.
Value reduce(const Value& x, Reduction kind, const Axes& axes, const ReduceOptions& options = {});

// `lanczos` has 3 lobes. `box` needs antialiasing.
enum class Interpolation : std::uint8_t { nearest, linear, cubic, lanczos, box };
// Where output i of m lies among n inputs, at scale s. The names are ONNX's.
enum class Coordinates : std::uint8_t {
  half_pixel,            // (i + 1/2) / s - 1/2
  pytorch_half_pixel,    // The same, but 0 if m is 1.
  half_pixel_symmetric,  // (i - (m - 1) / 2) / s + (n - 1) / 2
  align_corners,         // i (n - 1) / (s n - 1), or 0 if m is 1.
  asymmetric,            // i / s
  tf_half_pixel_for_nn,  // (i + 1/2) / s
};
// How `nearest` takes that position to an element.
enum class Rounding : std::uint8_t { round_prefer_ceil, round_prefer_floor, floor, ceil };
struct ResizeOptions {
  Axes axes = {};
  Coordinates coordinates = Coordinates::half_pixel;
  Rounding rounding = Rounding::round_prefer_ceil;
  // By default m / n. Each stands for a simple fraction that rounds to it, so 0.6 is 3/5 and a
  // float is exactly itself. s n must be within 1 of m.
  std::vector<double> scales = {};
  // Widens the filter by the reduction. On u8 the result is then Pillow's, bit for bit.
  bool antialias = false;
  std::optional<double> cubic_a = {};  // By default -0.75, or -0.5 with `antialias`.
  // Drops taps outside the input, which otherwise read its edge. By default, as `antialias`.
  std::optional<bool> exclude_outside = {};
};
// `nearest` takes every type, and the other modes floats and integers of up to 16 bits.
Value resize(const Value& x, const Shape& sizes, Interpolation mode,
             const ResizeOptions& options = {});

// ---- Newer than release 1.0 ----
//
// A program may have had functions of these names first, so each gives way to the program's own.
// parameters.h says how, and how to add one.

namespace detail::newer {

// min(max(x, low), high). Each bound is a number or a tensor.
template <int = 0>
Value clamp(Arg<Value> x, Arg<TensorOrNumber> low, Arg<TensorOrNumber> high) {
  return apply_binary("min", apply_binary("max", *x, *low), *high);
}

// Joins tensors of one shape along a new axis, which is `axis` of the result. NumPy calls it
// `stack`, which would clash with std::stack.
template <int = 0>
Value stack_along(Arg<std::vector<Value>> parts, Arg<int> axis) {
  return apply_stack(*parts, *axis);
}

// Moves the elements by `offsets` along the last axes, the way that `roll` does, and takes what
// comes in from the border: element i of the result is element i - offset of `x`.
template <int = 0>
Value shift(Arg<Value> x, Arg<Index> offsets, Arg<Border> border, Arg<Axes> axes = Axes{}) {
  return apply_shift(*x, *offsets, *border, *axes);
}

}  // namespace detail::newer

using namespace detail::newer;  // NOLINT(google-build-using-namespace)

// `a += b` is `a = a + b`: it makes `a` name a new tensor, and changes none.
template <int = 0>
Value& operator+=(Value& a, detail::Arg<detail::TensorOrNumber> b) {
  return a = detail::apply_binary("add", a, *b);
}
template <int = 0>
Value& operator-=(Value& a, detail::Arg<detail::TensorOrNumber> b) {
  return a = detail::apply_binary("sub", a, *b);
}
template <int = 0>
Value& operator*=(Value& a, detail::Arg<detail::TensorOrNumber> b) {
  return a = detail::apply_binary("mul", a, *b);
}
template <int = 0>
Value& operator/=(Value& a, detail::Arg<detail::TensorOrNumber> b) {
  return a = detail::apply_binary("div", a, *b);
}

}  // namespace mullion
