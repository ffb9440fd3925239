// What a resize along one axis means: which inputs each output reads, and with what weights.
//
// Every mode is a function of the distance from the output's position. Antialiasing stretches it by
// the reduction. Taps outside the input are dropped or added to the one at the edge, so a kernel
// never reads a border, and the weights are then scaled to sum to 1. For example, 4 inputs taken to
// 2 by a stretched linear filter give output 0 the weights 1, 3, 3, 1 from input -1 on. With the
// first dropped, that is 3/7, 3/7, 1/7 from input 0 on.
#pragma once

#include <cstdint>

#include "mullion/kernels/resize/positions.h"

namespace mullion::detail {

struct ResizeRule {
  Interpolation mode = Interpolation::nearest;
  Coordinates coordinates = Coordinates::half_pixel;
  Rounding rounding = Rounding::round_prefer_ceil;
  bool antialias = false;
  bool exclude_outside = false;
  double cubic_a = 0;
};

class AxisFilter {
 public:
  // The mode is not `nearest`. It takes constant time and memory.
  AxisFilter(const ResizeRule& rule, const ResizedAxis& axis);

  std::int64_t inputs() const { return inputs_; }
  std::int64_t outputs() const { return outputs_; }
  bool antialiases() const { return rule_.antialias; }
  // It holds every output's taps. With antialiasing their number varies, so it may hold more.
  const AxisWindow& window() const { return window_; }
  // Whether each output is the input of its own index.
  bool is_identity() const;
  // The most inputs that this many outputs in a row read.
  std::int64_t span(std::int64_t outputs) const;

  // Writes up to span(1) weights, and returns the inputs that they are for. Those lie in the window
  // and, unless all of that is outside, in the input. With `snap`, a weight that is 0 but for
  // rounding errors is 0.
  Interval weigh(std::int64_t output, bool snap, double* weights) const;

 private:
  // Tap j lies at (j - centre + 1/2) / stretch from the position, with j counted from `origin`.
  struct Placing {
    Interval taps;
    std::int64_t origin = 0;
    double centre = 0;
  };

  Placing place(std::int64_t output) const;
  double weight_at(double distance) const;

  ResizeRule rule_;
  std::int64_t inputs_;
  std::int64_t outputs_;
  Positions positions_;
  bool like_pillow_;
  double stretch_ = 1;
  double reach_ = 0;  // From a position to the filter's end, in inputs.
  AxisWindow window_;
};

}  // namespace mullion::detail
