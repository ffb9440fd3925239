#include "mullion/kernels/sliding/geometry.h"

#include <algorithm>
#include <string_view>
#include <utility>

#include "mullion/core/detail/math.h"
#include "mullion/core/detail/text.h"
#include "mullion/kernels/elementwise/elementwise.h"
#include "mullion/kernels/resize/pick.h"

namespace mullion::detail {
namespace {

void expect_positive_entries(std::string_view field, const std::vector<std::int64_t>& values) {
  for (const std::int64_t value : values) {
    if (value < 1) {
      fail(ErrorCode::invalid_argument, quote(field), " must be at least 1, but holds ", value);
    }
  }
}

std::int64_t span_of(const Slide& slide) {
  return checked_add(checked_mul(slide.size - 1, slide.dilation), 1);
}

Border read_sliding_border(OpArgs& args, const std::vector<int>& axes) {
  const Value& x = args.input(0);
  const std::vector<Mode> modes = read_modes(args, "border", axes.size());
  Border border{.modes = PerAxis<Mode>::filled(std::max(x.shape().rank(), 1), Mode::undefined)};
  for (std::size_t k = 0; k < axes.size(); ++k) border.modes[axes[k]] = modes[k];
  if (args.has("value")) {
    read_element(args, "value", x.type());  // Refuses what the type cannot hold.
    border.value = args.number("value");
  }
  return border;
}

// The innermost strided axis, if its stride and its pixels are both short beside a vector.
int axis_to_pick(const Geometry& geometry, int element) {
  double pixel_bytes = element;
  for (int axis = geometry.output.rank() - 1; axis >= 0 && pixel_bytes < 32; --axis) {
    const std::int64_t stride = geometry.slides[axis].stride;
    if (stride > 1 && geometry.output[axis] > 1) return stride <= 24 / element ? axis : -1;
    pixel_bytes *= static_cast<double>(geometry.output[axis]);
  }
  return -1;
}

}  // namespace

Geometry read_geometry(OpArgs& args, const std::vector<std::int64_t>& sizes) {
  const Value& x = args.input(0);
  const std::size_t count = sizes.size();
  Geometry geometry{.axes = read_axes(args, x, count), .output = x.shape()};
  const std::vector<std::int64_t> strides = read_per_axis(args, "strides", count, 1);
  const std::vector<std::int64_t> dilations = read_per_axis(args, "dilations", count, 1);
  const std::vector<std::int64_t> anchors = read_per_axis(args, "anchor", count, 0);
  expect_positive_entries("size", sizes);
  expect_positive_entries("strides", strides);
  expect_positive_entries("dilations", dilations);

  geometry.slides = Slides::filled(geometry.output.rank(), {});
  geometry.read = {AccessWindow::filled(geometry.output.rank(), {}),
                   read_sliding_border(args, geometry.axes)};
  for (std::size_t k = 0; k < count; ++k) {
    const int axis = geometry.axes[k];
    const std::int64_t anchor = args.has("anchor") ? anchors[k] : sizes[k] / 2;
    if (anchor < 0 || anchor >= sizes[k]) {
      fail(ErrorCode::invalid_argument, "\"anchor\" is ", anchor, " on axis ", axis, " of ",
           describe(x), ", outside the window's ", Interval{0, sizes[k]});
    }
    std::int64_t& extent = geometry.output[axis];
    extent = ceil_div(extent, strides[k]);
    // A stride or a dilation that is never taken could overflow an address.
    const Slide slide{sizes[k], extent > 1 ? strides[k] : 1, sizes[k] > 1 ? dilations[k] : 1};
    const std::int64_t span = span_of(slide);
    geometry.slides[axis] = slide;
    geometry.read.window[axis] = {
        .scale = slide.stride, .offset = -anchor * slide.dilation, .size = span};
  }
  return geometry;
}

Operation sliding_operation(const OpArgs& args, const Geometry& geometry, Expression expression) {
  return expression_operation(args, std::move(expression), {geometry.read}, args.input(0).type(),
                              geometry.output);
}

Operation sliding_operation(const OpArgs& args, const Geometry& geometry,
                            const std::function<std::vector<Pass>(const Slides&)>& make_passes) {
  const Type type = args.input(0).type();
  const int picked = axis_to_pick(geometry, size_of(type.dtype));
  Slides slides = geometry.slides;
  const AxisWindow every{.scale = picked < 0 ? 1 : std::exchange(slides[picked].stride, 1)};
  std::vector<Pass> passes = make_passes(slides);
  if (picked >= 0) passes.push_back(pick_pass(type.dtype, geometry.output, picked, every));
  return compute(args, chain_passes(std::move(passes), geometry.read, type, geometry.output));
}

Operation shift_op(OpArgs& args) {
  args.expect_inputs(1);
  const Value& x = args.input(0);
  const std::vector<std::int64_t> offsets = args.integers("offsets");
  const std::vector<int> axes = read_axes(args, x, offsets.size());
  Read read{AccessWindow::filled(x.shape().rank(), {}), read_sliding_border(args, axes)};
  for (std::size_t k = 0; k < axes.size(); ++k)
    read.window[axes[k]].offset = checked_mul(offsets[k], -1);
  return copying_operation(args, read, x.shape());
}

double tap_count(const Slides& slides) {
  double count = 1;
  for (const Slide& slide : slides) count *= static_cast<double>(slide.size);
  return count;
}

PerAxis<int> tapped_axes(const Slides& slides) {
  PerAxis<int> axes;
  for (int axis = 0; axis < slides.rank(); ++axis) {
    if (slides[axis].size > 1) axes.push_back(axis);
  }
  return axes;
}

Slides peel_axis(Slides& slides, int axis) {
  Slides peeled = Slides::filled(slides.rank(), {});
  for (int other = 0; other < slides.rank(); ++other) {
    if (other == axis || slides[other].size == 1) std::swap(peeled[other], slides[other]);
  }
  return peeled;
}

Pass sliding_pass(const Slides& slides, int row_axis, double cost, PassFunction run) {
  Pass pass{.row_axis = row_axis, .cost = cost, .run = std::move(run)};
  for (const Slide& slide : slides) {
    pass.window.push_back({.scale = slide.stride, .size = span_of(slide)});
    pass.steps.push_back(slide.stride);
  }
  return pass;
}

}  // namespace mullion::detail
