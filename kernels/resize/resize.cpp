// The resize op: its fields, the type that it computes in, and the order of its axes.
#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>
#include <vector>

#include "mullion/core/detail/text.h"
#include "mullion/kernels/elementwise/elementwise.h"
#include "mullion/kernels/resize/filtering.h"
#include "mullion/kernels/resize/pick.h"

namespace mullion::detail {
namespace {

// The choices are in the order of their enumerators.
ResizeRule read_resize_rule(OpArgs& args) {
  ResizeRule rule{static_cast<Interpolation>(
      read_choice(args, "mode", {"nearest", "linear", "cubic", "lanczos", "box"}))};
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
  rule.antialias = args.flag("antialias");
  rule.exclude_outside =
      args.has("exclude_outside") ? args.flag("exclude_outside") : rule.antialias;
  rule.cubic_a = rule.antialias ? -0.5 : -0.75;
  if (args.has("cubic_a")) rule.cubic_a = args.number("cubic_a").to_double();
  if (!std::isfinite(rule.cubic_a))
    fail(ErrorCode::invalid_argument, R"("cubic_a" must be finite)");
  if (rule.mode == Interpolation::box && !rule.antialias) {
    fail(ErrorCode::invalid_argument, R"(mode "box" needs "antialias"; without it, use "nearest")");
  }
  // As in Pillow and ONNX, there is no filter to widen.
  if (rule.mode == Interpolation::nearest) rule.antialias = false;
  return rule;
}

using ResizedAxes = std::vector<std::pair<int, ResizedAxis>>;

ResizedAxes read_scaled_axes(OpArgs& args) {
  const Value& x = args.input(0);
  const std::vector<Scalar> scales = args.numbers("scales");
  ResizedAxes axes;
  for (const int axis : read_axes(args, x, scales.size())) {
    const std::int64_t from = x.shape()[axis];
    const double scale = scales[axes.size()].to_double();
    const std::int64_t to = std::max<std::int64_t>(scaled_extent(from, scale), from > 0 ? 1 : 0);
    axes.emplace_back(axis, ResizedAxis{from, to, scale});
  }
  return axes;
}

ResizedAxes read_sized_axes(OpArgs& args) {
  const Value& x = args.input(0);
  const std::vector<std::int64_t> sizes = args.integers("sizes");
  ResizedAxes axes;
  for (const int axis : read_axes(args, x, sizes.size())) {
    const std::int64_t size = sizes[axes.size()];
    if (size < 0 || (size > 0 && x.shape()[axis] == 0)) {
      fail(ErrorCode::invalid_argument, "\"sizes\" cannot take axis ", axis, " of ", describe(x),
           " to ", size, " elements");
    }
    axes.emplace_back(axis, ResizedAxis{x.shape()[axis], size});
  }
  if (!args.has("scales")) return axes;
  const std::vector<Scalar> scales = args.numbers("scales");
  if (scales.size() != axes.size()) {
    fail(ErrorCode::invalid_argument, "\"scales\" has ", scales.size(),
         " entries, but \"sizes\" has ", axes.size());
  }
  for (std::size_t k = 0; k < axes.size(); ++k) axes[k].second.scale = scales[k].to_double();
  return axes;
}

// Gives every axis the scale of the one that grows least, or to cover the sizes, most. Fitting
// 300 x 400 inside 100 x 100 takes the scale 1/4 of the second axis, and gives 75 x 100.
void keep_proportions(ResizedAxes& axes, bool cover) {
  if (axes.empty()) return;
  ResizedAxis ruling = axes[0].second;
  for (const auto& [axis, resized] : axes) {
    if (resized.to == 0) fail(ErrorCode::invalid_argument, R"("fit" needs "sizes" of 1 or more)");
    if ((Wide{resized.to} * ruling.from > Wide{ruling.to} * resized.from) == cover)
      ruling = resized;
  }
  for (auto& [axis, resized] : axes) {
    const Wide nearest = (Wide{resized.from} * ruling.to + ruling.from / 2) / ruling.from;
    if (nearest > std::numeric_limits<std::int64_t>::max()) {
      fail(ErrorCode::limit, "to cover \"sizes\", axis ", axis, " would overflow 63 bits");
    }
    resized.to = std::max<std::int64_t>(static_cast<std::int64_t>(nearest), 1);
  }
}

ResizedAxes read_resized_axes(OpArgs& args) {
  if (!args.has("sizes") && !args.has("scales")) {
    fail(ErrorCode::invalid_argument, R"(needs the field "sizes" or "scales")");
  }
  ResizedAxes axes = args.has("sizes") ? read_sized_axes(args) : read_scaled_axes(args);
  if (args.has("fit")) {
    if (args.has("scales")) {
      fail(ErrorCode::invalid_argument, R"("fit" chooses the scale, so it takes no "scales")");
    }
    keep_proportions(axes, read_choice(args, "fit", {"inside", "cover"}) == 1);
  }
  if (args.has("roi")) {
    if (args.has("coordinates")) {
      fail(ErrorCode::invalid_argument, R"(give "roi" or "coordinates", but not both)");
    }
    const std::vector<Scalar> ends = args.numbers("roi");
    if (ends.size() != 2 * axes.size()) {
      fail(ErrorCode::invalid_argument, "\"roi\" has ", ends.size(),
           " entries, but needs a start for each of the ", axes.size(), " sizes, and then an end");
    }
    for (std::size_t k = 0; k < axes.size(); ++k) {
      axes[k].second.region = {ends[k].to_double(), ends[axes.size() + k].to_double()};
    }
  }
  return axes;
}

// Whether it goes between two casts. Antialiased bytes are rounded after each axis, as Pillow's
// are. Other bytes can be only while that keeps them within 1: without overshoot, and at most
// twice.
bool filters_in_f32(const Value& x, const ResizeRule& rule, std::size_t axes) {
  const DType dtype = x.type().dtype;
  expect_arithmetic(x);
  if (is_float(dtype)) return is_half(x);
  if (size_of(dtype) > 2) {
    fail(ErrorCode::invalid_argument,
         "only mode \"nearest\" takes integers of over 16 bits, such as ", describe(x),
         "; cast it first");
  }
  if (dtype != DType::u8) return true;
  if (!rule.antialias) return rule.mode != Interpolation::linear || axes > 2;
  if (rule.mode == Interpolation::cubic && (rule.cubic_a < -2 || rule.cubic_a > 1)) {
    fail(ErrorCode::invalid_argument, "\"cubic_a\" is ", Scalar(rule.cubic_a),
         ", but antialiased bytes need it from -2 to 1; cast ", describe(x), " first");
  }
  return false;
}

// Inner axes cost the most per element, so they go where the data is smallest: axes that shrink
// come first, from the outermost, and then those that grow, from the innermost. Where rounding
// makes the order part of the result, it is Pillow's: from the last axis.
void put_in_order(ResizedAxes& axes, bool last_first) {
  std::ranges::sort(axes, {}, [&](const auto& entry) {
    const auto& [axis, resized] = entry;
    return last_first || resized.to > resized.from ? 2 * max_rank - axis : axis;
  });
}

// Whether it repeats each element a few times, which one tap of an expression can do.
bool repeats_elements(const AccessWindow& windows) {
  std::int64_t period = 1;
  for (const AxisWindow& window : windows) {
    if (window.scale > 1 || window.divisor > most_expression_period / period) return false;
    period *= window.divisor;
  }
  return true;
}

Operation nearest_operation(const OpArgs& args, const ResizeRule& rule, const ResizedAxes& axes) {
  const Value& x = args.input(0);
  Shape shape = x.shape();
  Read read{AccessWindow::filled(shape.rank(), {}), Border::edge()};
  std::vector<Pass> passes;
  for (const auto& [axis, resized] : axes) {
    shape[axis] = resized.to;
    if (resized.to == 0) continue;
    const AxisWindow& window = read.window[axis] =
        nearest_window(positions_of(rule.coordinates, resized), resized.to, rule.rounding);
    if (window != AxisWindow{}) passes.push_back(pick_pass(x.type().dtype, shape, axis, window));
  }
  if (repeats_elements(read.window)) return copying_operation(args, read, shape);
  return compute(args, chain_passes(std::move(passes), read, x.type(), shape));
}

}  // namespace

Operation resize_op(OpArgs& args) {
  args.expect_inputs(1);
  const Value& x = args.input(0);
  const ResizeRule rule = read_resize_rule(args);
  ResizedAxes axes = read_resized_axes(args);
  const bool filters = rule.mode != Interpolation::nearest;
  if (filters && filters_in_f32(x, rule, axes.size())) return {.in_f32 = true};
  put_in_order(axes, rule.antialias && x.type().dtype == DType::u8);
  const bool is_empty = volume(x.shape()) == 0 || std::ranges::any_of(axes, [](const auto& entry) {
                          return entry.second.to == 0;
                        });
  if (!filters || axes.empty() || is_empty) return nearest_operation(args, rule, axes);
  std::vector<FilteredAxis> filtered;
  filtered.reserve(axes.size());
  for (const auto& [axis, resized] : axes) filtered.push_back({axis, AxisFilter(rule, resized)});
  return filtering_operation(args, filtered);
}

OpFamily resize_family() {
  using enum FieldKind;
  return {{"resize",
           resize_op,
           "x",
           {{"sizes", integers, nullptr},
            {"mode", word, nullptr},  // It is needed, but comes after a field that is not.
            {"axes", integers, nullptr},
            {"antialias", flag, false},
            {"coordinates", word, nullptr},
            {"rounding", word, nullptr},
            {"scales", numbers, nullptr},
            {"cubic_a", number, nullptr},
            {"exclude_outside", flag, nullptr},
            {"roi", numbers, nullptr},
            {"fit", word, nullptr}},
           "Resamples to `sizes` or by `scales`, with mode 'nearest', 'linear', 'cubic', 'lanczos' "
           "or 'box'. `fit` keeps the proportions, to lie 'inside' the sizes or to 'cover' them. "
           "`antialias` widens the filter by the reduction, and on u8 then gives Pillow's bytes. "
           "The other fields are ONNX's."}};
}

}  // namespace mullion::detail
