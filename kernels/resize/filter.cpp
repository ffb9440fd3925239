// Antialiased bytes must equal Pillow's, and it finds taps and weights in double precision. Where a
// tap lies on the edge of a box, even its rounding errors show. So the order of the floating-point
// operations here is part of the result.
#include "mullion/kernels/resize/filter.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "mullion/core/detail/text.h"

namespace mullion::detail {
namespace {

// A bound on the rounding errors in a tap's distance, as a share of its index.
constexpr double distance_error = 0x1p-49;

double radius_of(Interpolation mode) {
  if (mode == Interpolation::box) return 0.5;
  return mode == Interpolation::linear ? 1 : mode == Interpolation::cubic ? 2 : 3;
}

double sinc(double t) {
  const double angle = t * std::numbers::pi;
  return t == 0 ? 1 : std::sin(angle) / angle;
}

Axis axis_of(const AxisWindow& window) {
  return {0, window.scale, window.offset, window.divisor, window.size};
}

}  // namespace

AxisFilter::AxisFilter(const ResizeRule& rule, const ResizedAxis& axis)
    : rule_(rule),
      inputs_(axis.from),
      outputs_(axis.to),
      positions_(positions_of(rule.coordinates, axis)),
      like_pillow_(rule.antialias && rule.coordinates == Coordinates::half_pixel && !axis.scale &&
                   !axis.region) {
  const auto inputs = static_cast<double>(inputs_);
  if (rule.antialias) {
    stretch_ = std::max(axis.scale ? 1 / *axis.scale : inputs / static_cast<double>(outputs_), 1.0);
    if (stretch_ > std::min(4 * inputs, 0x1p58)) {
      fail(ErrorCode::limit, "cannot antialias a reduction by ", Scalar(stretch_), " of ", inputs_,
           " elements");
    }
  }
  reach_ = radius_of(rule.mode) * stretch_;
  const Wide divisor = positions_.divisor;
  if (rule.antialias) {
    const long double error = distance_error * (inputs + reach_);
    const auto above = [&](long double distance) {
      return divisor + static_cast<Wide>(std::floor(distance * positions_.divisor));
    };
    window_ = window_around(positions_, outputs_, above(-error - reach_), above(error + reach_));
  } else if (positions_.scale == 0 && positions_.divisor == 1) {
    window_ = window_around(positions_, outputs_, 0, 1);  // All lie on one input.
  } else {
    const auto radius = static_cast<int>(reach_);
    window_ = window_around(positions_, outputs_, (1 - radius) * divisor, (1 + radius) * divisor);
  }
}

bool AxisFilter::is_identity() const {
  return inputs_ == outputs_ && stretch_ == 1 && positions_.scale == positions_.divisor &&
         positions_.offset == 0;
}

std::int64_t AxisFilter::span(std::int64_t outputs) const {
  const Wide moved = (Wide{window_.scale} * (outputs - 1) + window_.divisor - 1) / window_.divisor;
  // Windows that lie outside the input each read an element of the border.
  const Interval all = axis_of(window_).over({0, outputs_});
  const std::int64_t readable = std::max(inputs_, all.hi - window_.size + 1) -
                                std::min<std::int64_t>(0, all.lo + window_.size - 1);
  return static_cast<std::int64_t>(std::min<Wide>(moved + window_.size, readable));
}

AxisFilter::Placing AxisFilter::place(std::int64_t output) const {
  Placing at;
  if (like_pillow_) {
    at.centre = (static_cast<double>(output) + 0.5) *
                (static_cast<double>(inputs_) / static_cast<double>(outputs_));
  } else {
    const auto [scale, offset, divisor] = positions_;
    at.origin = Axis{0, scale, offset, divisor}.first(output);
    const auto rest =
        static_cast<std::int64_t>(Wide{scale} * output + offset - Wide{at.origin} * divisor);
    at.centre = static_cast<double>(rest) / static_cast<double>(divisor) + 0.5;
  }
  at.taps = {at.origin + static_cast<std::int64_t>(std::floor(at.centre - reach_ + 0.5)),
             at.origin + static_cast<std::int64_t>(std::floor(at.centre + reach_ + 0.5))};
  return at;
}

inline double AxisFilter::weight_at(double distance) const {
  const double t = std::abs(distance);
  const double a = rule_.cubic_a;
  switch (rule_.mode) {
    case Interpolation::box:
      return distance > -0.5 && distance <= 0.5 ? 1 : 0;
    case Interpolation::linear:
      return std::max(1 - t, 0.0);
    case Interpolation::cubic:
      if (t < 1) return ((a + 2) * t - (a + 3)) * t * t + 1;
      return t < 2 ? (((t - 5) * t + 8) * t - 4) * a : 0;
    default:
      return t < 3 ? sinc(t) * sinc(t / 3) : 0;
  }
}

Interval AxisFilter::weigh(std::int64_t output, bool snap, double* weights) const {
  auto [taps, origin, centre] = place(output);
  const Interval allowed = axis_of(window_).over({output, output + 1});
  const auto readable = [&](std::int64_t tap) {
    return std::clamp(std::clamp<std::int64_t>(tap, 0, inputs_ - 1), allowed.lo, allowed.hi - 1);
  };
  const Interval read{readable(taps.lo), readable(std::max(taps.lo, taps.hi - 1)) + 1};
  if (rule_.exclude_outside) taps = intersect(taps, {0, inputs_});

  const double squeeze = 1 / stretch_;
  const double error = rule_.antialias ? distance_error * (centre + reach_) * squeeze : 0;
  std::fill_n(weights, read.extent(), 0.0);
  double total = 0;
  for (std::int64_t tap = taps.lo; tap < taps.hi; ++tap) {
    const double distance = (static_cast<double>(tap - origin) - centre + 0.5) * squeeze;
    if (snap) {  // Every filter is 0 at whole distances other than 0.
      const double whole = std::floor(std::abs(distance) + 0.5);
      if (whole > 0 && std::abs(std::abs(distance) - whole) <= error) continue;
    }
    const double weight = weight_at(distance);
    weights[std::clamp(tap, read.lo, read.hi - 1) - read.lo] += weight;
    total += weight;
  }
  if (total == 0) {  // The position is so far outside that the edge must stand in.
    weights[0] = 1;
    const std::int64_t nearest = readable(origin + static_cast<std::int64_t>(centre));
    return {nearest, nearest + 1};
  }
  for (std::int64_t k = 0; k < read.extent(); ++k) weights[k] /= total;
  return read;
}

}  // namespace mullion::detail
