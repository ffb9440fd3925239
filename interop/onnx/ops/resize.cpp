// Resize, and Upsample, which was its name before opset 10.
#include <algorithm>
#include <cmath>

#include "mullion/interop/onnx/op_table.h"
#include "mullion/interop/onnx/ops/fractions.h"
#include "mullion/kernels/detail/op.h"

namespace mullion::detail::importer {
namespace {

struct ResizeAxis {
  int axis = 0;
  std::int64_t from = 0;
  std::int64_t to = 0;
  double scale = 1;  // Not always to / from, as `to` is rounded.
  double start = 0;  // The region of interest, as fractions of the axis.
  double end = 1;
};
using ResizeAxes = std::vector<ResizeAxis>;

struct ResizeRules {
  std::string mode;
  std::string coordinates;
  std::string rounding;
  double cubic_a = 0;
  bool antialias = false;
  bool exclude_outside = false;

  bool crops() const { return coordinates == "tf_crop_and_resize"; }
};

std::int64_t resized_extent(double extent) {
  if (!(extent < 0x1p62)) fail(ErrorCode::limit, "the output's extent overflows");
  return static_cast<std::int64_t>(extent);
}

ResizeAxes listed_axes(NodeArgs& args) {
  const Shape shape = args.input(0).shape();
  ResizeAxes axes;
  for (const int axis : axes_among(args.list("axes"), shape.rank(), shape.rank())) {
    axes.push_back({.axis = axis, .from = shape[axis]});
  }
  return axes;
}

void take_scales(ResizeAxes& axes, const std::vector<Scalar>& scales) {
  expect_count("\"scales\"", scales.size(), axes.size());
  for (std::size_t k = 0; k < axes.size(); ++k) {
    const double scale = scales[k].to_double();
    axes[k].scale = intended_fraction(scale);
    if (!(scale > 0)) refuse_node("\"scales\" must be positive, but holds ", scales[k]);
    // Rounded to f32, as ONNX's shape inference does. Exporters count on it: 0.7 is stored as
    // 0.69999999, and must take 10 elements to 7.
    const double extent = scale * static_cast<double>(axes[k].from);
    axes[k].to = resized_extent(extent < 0x1p24 ? static_cast<float>(extent) : extent);
  }
}

void take_sizes(ResizeAxes& axes, const Shape& sizes, const std::string& policy) {
  expect_count("\"sizes\"", sizes.rank(), axes.size());
  for (int k = 0; k < sizes.rank(); ++k) {
    ResizeAxis& axis = axes[k];
    axis.to = sizes[k];
    if (axis.from > 0) axis.scale = static_cast<double>(axis.to) / static_cast<double>(axis.from);
  }
  if (policy == "stretch" || axes.empty()) return;
  const auto [least, most] = std::ranges::minmax(axes, {}, &ResizeAxis::scale);
  const ResizeAxis limiting = policy == "not_larger" ? least : most;
  for (ResizeAxis& axis : axes) {
    // Dividing last keeps halves exact, and they round up.
    const double product = static_cast<double>(axis.from) * static_cast<double>(limiting.to);
    axis.to = resized_extent(product / static_cast<double>(limiting.from) + 0.5);
    axis.scale = limiting.scale;
  }
}

void take_region(ResizeAxes& axes, const std::vector<Scalar>& roi, bool scaled) {
  expect_count("\"roi\"", roi.size(), 2 * axes.size());
  for (std::size_t k = 0; k < axes.size(); ++k) {
    axes[k].start = intended_fraction(roi[k].to_double());
    axes[k].end = intended_fraction(roi[axes.size() + k].to_double());
    const double length = axes[k].end - axes[k].start;
    if (!(std::abs(length) < 0x1p62)) refuse_node("\"roi\" needs finite numbers");
    if (scaled && without_rounding_error(length, std::abs(axes[k].start) + 1) != 1) {
      fail(ErrorCode::unsupported, R"("scales" with "roi" is not supported, as ONNX's text and )",
           R"(its reference disagree on the output's shape; give "sizes")");
    }
  }
}

// In a region of interest. One on the edge of the input must come out so, as that is inside.
double source_position(const ResizeAxis& axis, std::int64_t output) {
  const auto last = static_cast<double>(axis.from - 1);
  const double share =
      axis.to > 1 ? static_cast<double>(output) / static_cast<double>(axis.to - 1) : 0.5;
  const double reach = std::max({std::abs(axis.start), std::abs(axis.end), 1.0});
  return without_rounding_error(std::lerp(axis.start * last, axis.end * last, share),
                                reach * static_cast<double>(axis.from));
}

// The outputs whose positions lie inside the input. Positions only rise or only fall.
Interval outputs_inside(const ResizeAxis& axis) {
  const auto first_where = [&](const auto& holds) {
    Interval open{0, axis.to};
    while (!open.is_empty()) {
      const std::int64_t middle = open.lo + open.extent() / 2;
      const bool found = holds(source_position(axis, middle));
      open = found ? Interval{open.lo, middle} : Interval{middle + 1, open.hi};
    }
    return open.lo;
  };
  const auto last = static_cast<double>(axis.from - 1);
  const bool rises = axis.start <= axis.end;
  return {first_where([&](double at) { return rises ? at >= 0 : at <= last; }),
          first_where([&](double at) { return rises ? at > last : at < 0; })};
}

// The op reads the edge outside the input, and takes only regions that rise.
Value finish_region(const Value& y, const ResizeAxes& axes, double outside) {
  auto ranges = PerAxis<Range>::filled(y.shape().rank(), {});
  Padding pads = Padding::filled(y.shape().rank(), {});
  bool changes = false;
  for (const ResizeAxis& axis : axes) {
    const Interval inside = outputs_inside(axis);
    const bool falls = axis.start > axis.end;
    ranges[axis.axis] =
        falls ? Range{-1 - inside.lo, -1 - inside.hi, -1} : Range{inside.lo, inside.hi};
    pads[axis.axis] = {inside.lo, axis.to - inside.lo - inside.extent()};
    changes = changes || falls || inside.extent() < axis.to;
  }
  return changes ? padded(slice(y, ranges), pads, {.border = Border::constant(outside)}) : y;
}

Value resampled(const Value& x, const ResizeAxes& axes, const ResizeRules& rules) {
  if (axes.empty()) return x;
  Attribute::List listed;
  Attribute::List sizes;
  Attribute::List scales;
  Attribute::List roi;
  for (const ResizeAxis& axis : axes) {
    listed.emplace_back(axis.axis);
    sizes.emplace_back(axis.to);
    // Aligned corners meet whatever scale the extent came from.
    const double whole = static_cast<double>(axis.to) / static_cast<double>(axis.from);
    scales.emplace_back(rules.coordinates == "align_corners" ? whole : axis.scale);
    roi.emplace_back(std::min(axis.start, axis.end));
  }
  for (const ResizeAxis& axis : axes) roi.emplace_back(std::max(axis.start, axis.end));
  Attributes fields = {{"axes", listed},
                       {"sizes", sizes},
                       {"scales", scales},
                       {"mode", rules.mode},
                       {"rounding", rules.rounding}};
  if (rules.crops()) {
    fields.emplace_back("roi", roi);
  } else {
    fields.emplace_back("coordinates", rules.coordinates);
  }
  const bool shrinks = std::ranges::any_of(axes, [](const auto& axis) { return axis.scale < 1; });
  const bool widens = rules.antialias && shrinks;
  if (widens) fields.emplace_back("antialias", true);
  if (widens || rules.exclude_outside)
    fields.emplace_back("exclude_outside", rules.exclude_outside);
  if (rules.mode == "cubic") fields.emplace_back("cubic_a", rules.cubic_a);
  return apply_built_in("resize", {x}, std::move(fields))[0];
}

// Integers are interpolated as floats that hold them, and rounded to the nearest.
Value interpolable(const Value& x) {
  const DType dtype = x.type().dtype;
  if (is_integer(dtype) && size_of(dtype) == 8) {
    fail(ErrorCode::unsupported, "interpolating ", dtype, " is not supported");
  }
  return as_type(x, dtype == DType::f32 || size_of(dtype) < 4 ? DType::f32 : DType::f64);
}

Value resized(NodeArgs& args, const Value& x, ResizeAxes axes, const ResizeRules& rules) {
  Shape shape = x.shape();
  const DType dtype = x.type().dtype;
  for (const ResizeAxis& axis : axes) shape[axis.axis] = axis.to;
  if (volume(shape) == 0) return args.filled(dtype, shape, 0);
  if (volume(x.shape()) == 0) refuse_node("cannot resize shape ", x.shape(), " to ", shape);
  std::erase_if(axes, [](const ResizeAxis& axis) {
    return axis.to == axis.from && axis.scale == 1 && axis.start == 0 && axis.end == 1;
  });
  if (axes.empty() || (!rules.crops() && rules.mode == "nearest")) return resampled(x, axes, rules);
  Value y = resampled(interpolable(x), axes, rules);
  if (rules.crops()) y = finish_region(y, axes, args.real("extrapolation_value", 0));
  return is_integer(dtype) ? cast(y, dtype, {.saturate = true}) : as_type(y, dtype);
}

std::vector<Scalar> early_scales(NodeArgs& args) {
  OpArgs& fields = args.attributes();
  if (fields.has("scales")) return fields.numbers("scales");
  if (!fields.has("height_scale")) return args.numbers(1);
  return {1, 1, fields.number("height_scale"), fields.number("width_scale")};
}

// Before opset 11 there is no choice of coordinates. The nearest input is the one before on an axis
// that grows, and the one after on an axis that shrinks.
Results lower_early_resize(NodeArgs& args) {
  ResizeAxes growing = listed_axes(args);
  take_scales(growing, early_scales(args));
  ResizeRules rules{args.word("mode", "nearest"), "asymmetric", "ceil"};
  if (rules.mode == "bilinear") rules.mode = "linear";
  const auto shrinks = [&](const ResizeAxis& axis) {
    return rules.mode == "nearest" && axis.scale < 1;
  };
  ResizeAxes shrinking;
  std::ranges::copy_if(growing, std::back_inserter(shrinking), shrinks);
  std::erase_if(growing, shrinks);
  const Value smaller = resized(args, args.value(0), shrinking, rules);
  rules.rounding = "floor";
  return {resized(args, smaller, growing, rules)};
}

Results lower_resize(NodeArgs& args) {
  if (args.opset() < 11) return lower_early_resize(args);
  const std::string mode = args.word("mode", "nearest");
  const ResizeRules rules{.mode = mode,
                          .coordinates = args.word("coordinate_transformation_mode", "half_pixel"),
                          .rounding = args.word("nearest_mode", "round_prefer_floor"),
                          .cubic_a = args.real("cubic_coeff_a", -0.75),
                          .antialias = mode != "nearest" && args.integer("antialias", 0) == 1,
                          .exclude_outside = args.integer("exclude_outside", 0) == 1};
  const auto given = [&](std::size_t k) {
    return args.has(k) && volume(args.input(k).shape()) > 0;
  };
  if (given(2) == given(3)) refuse_node(R"(it needs exactly one of "scales" and "sizes")");
  ResizeAxes axes = listed_axes(args);
  if (given(2)) {
    take_scales(axes, args.numbers(2));
  } else {
    take_sizes(axes, shape_from(args.integers(3)),
               args.word("keep_aspect_ratio_policy", "stretch"));
  }
  if (rules.crops()) take_region(axes, args.numbers(1), given(2));
  return {resized(args, args.value(0), axes, rules)};
}

}  // namespace

std::span<const OnnxOp> resize_ops() {
  static constexpr OnnxOp ops[] = {
      {"Resize", lower_resize,
       "mode=nearest|linear|cubic axes antialias=0|1 cubic_coeff_a exclude_outside=0|1 "
       "extrapolation_value keep_aspect_ratio_policy=stretch|not_larger|not_smaller "
       "nearest_mode=round_prefer_floor|round_prefer_ceil|floor|ceil "
       "coordinate_transformation_mode=half_pixel|half_pixel_symmetric|pytorch_half_pixel|"
       "align_corners|asymmetric|tf_half_pixel_for_nn|tf_crop_and_resize",
       4, 1, OnnxOp::all, Stage::run},
      {"Upsample", lower_early_resize,
       "mode=nearest|linear|bilinear scales height_scale width_scale", 2, 1, OnnxOp::all,
       Stage::run}};
  return ops;
}

}  // namespace mullion::detail::importer
