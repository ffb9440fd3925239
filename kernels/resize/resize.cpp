// The resize op: one pass for each axis, over an input with an edge border.
#include <optional>
#include <utility>
#include <vector>

#include "mullion/core/detail/text.h"
#include "mullion/kernels/elementwise/elementwise.h"
#include "mullion/kernels/resize/positions.h"
#include "mullion/kernels/resize/resample.h"

namespace mullion::detail {
namespace {

// The choices are in the order of their enumerators.
ResizeRule read_resize_rule(OpArgs& args) {
  ResizeRule rule{static_cast<Interpolation>(read_choice(args, "mode", {"nearest", "linear"})),
                  Coordinates::half_pixel, Rounding::round_prefer_ceil};
  if (args.has("coordinates")) {
    rule.coordinates = static_cast<Coordinates>(
        read_choice(args, "coordinates",
                    {"half_pixel", "pytorch_half_pixel", "half_pixel_symmetric", "align_corners",
                     "asymmetric", "tf_half_pixel_for_nn"}));
  }
  if (args.has("rounding")) {
    rule.rounding = static_cast<Rounding>(read_choice(
        args, "rounding", {"round_prefer_ceil", "round_prefer_floor", "floor", "ceil"}));
  }
  if (rule.mode == Interpolation::linear) {
    const Value& x = args.input(0);
    expect_arithmetic(x);
    if (!is_float(x.type().dtype)) {
      fail(ErrorCode::invalid_argument, "mode \"linear\" needs floats, but found ", describe(x),
           "; cast it first");
    }
  }
  return rule;
}

std::vector<std::optional<double>> read_resize_scales(OpArgs& args, std::size_t count) {
  std::vector<std::optional<double>> scales;
  if (!args.has("scales")) return std::vector<std::optional<double>>(count);
  for (const Scalar& scale : args.numbers("scales")) scales.emplace_back(scale.to_double());
  if (scales.size() != count) {
    fail(ErrorCode::invalid_argument, "\"scales\" has ", scales.size(),
         " entries, but \"sizes\" has ", count);
  }
  return scales;
}

// Inner axes cost the most per element, so they go where the data is smallest: axes that shrink
// come first, from the outermost, and then those that grow, from the innermost.
std::vector<Pass> resize_passes(DType dtype, Shape shape, const Shape& output,
                                const AccessWindow& windows) {
  std::vector<Pass> passes;
  const auto add = [&](int axis) {
    shape[axis] = output[axis];
    if (windows[axis] == AxisWindow{}) return;
    passes.push_back(resample_pass(dtype, shape, axis, windows[axis]));
  };
  const Shape input = shape;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (output[axis] <= input[axis]) add(axis);
  }
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    if (output[axis] > input[axis]) add(axis);
  }
  if (passes.empty()) passes.push_back(resample_pass(dtype, shape, shape.rank() > 0 ? 0 : -1, {}));
  return passes;
}

// Whether it repeats each element a few times, which one tap of an expression can do.
bool repeats_elements(const AccessWindow& windows) {
  std::int64_t period = 1;
  for (const AxisWindow& window : windows) {
    if (window.size > 1 || window.scale > 1 || window.divisor > most_expression_period / period)
      return false;
    period *= window.divisor;
  }
  return true;
}

}  // namespace

Operation resize_op(OpArgs& args) {
  expect_fields(args, {"sizes", "mode", "axes", "coordinates", "rounding", "scales"});
  args.expect_inputs(1);
  const Value& x = args.input(0);
  const ResizeRule rule = read_resize_rule(args);
  if (rule.mode == Interpolation::linear && is_half(x)) return {.in_f32 = true};
  const std::vector<std::int64_t> sizes = args.integers("sizes");
  const std::vector<int> axes = read_axes(args, x, sizes.size());
  const std::vector<std::optional<double>> scales = read_resize_scales(args, sizes.size());

  const Shape input = x.shape();
  Shape output = input;
  Read read{AccessWindow::filled(input.rank(), {}), Border::edge()};
  for (std::size_t k = 0; k < axes.size(); ++k) {
    const int axis = axes[k];
    if (sizes[k] < 0 || (sizes[k] > 0 && input[axis] == 0)) {
      fail(ErrorCode::invalid_argument, "\"sizes\" cannot take axis ", axis, " of ", describe(x),
           " to ", sizes[k], " elements");
    }
    output[axis] = sizes[k];
    if (sizes[k] > 0) read.window[axis] = resize_window(rule, input[axis], sizes[k], scales[k]);
  }
  if (repeats_elements(read.window)) return copying_operation(args, read, output);
  std::vector<Pass> passes = resize_passes(x.type().dtype, input, output, read.window);
  return compute(args, chain_passes(std::move(passes), read, x.type(), output));
}

}  // namespace mullion::detail
