#include "mullion/kernels/resize/positions.h"

#include <cmath>
#include <limits>
#include <numeric>
#include <utility>

#include "mullion/core/detail/math.h"
#include "mullion/core/detail/text.h"

namespace mullion::detail {
namespace {

// Outputs per input.
struct Ratio {
  std::int64_t outputs;
  std::int64_t inputs;
};

// The first convergent of the continued fraction that rounds to `scale`. An f32 comes out as
// exactly itself, and the quotient of two modest integers as those integers.
Ratio ratio_of_scale(double scale) {
  constexpr int digits = std::numeric_limits<double>::digits;
  int exponent = 0;
  const double mantissa = std::frexp(scale, &exponent);
  if (exponent > 62 || exponent < -60) fail(ErrorCode::limit, "the scale ", scale, " overflows");
  __int128_t numerator = static_cast<std::int64_t>(std::ldexp(mantissa, digits));
  __int128_t denominator = 1;
  (exponent > digits ? numerator : denominator) <<= std::abs(exponent - digits);
  Ratio ratio{1, 0};
  Ratio before{0, 1};
  do {
    const auto term = static_cast<std::int64_t>(numerator / denominator);
    numerator = std::exchange(denominator, numerator % denominator);
    before = std::exchange(ratio, {checked_add(checked_mul(term, ratio.outputs), before.outputs),
                                   checked_add(checked_mul(term, ratio.inputs), before.inputs)});
  } while (denominator != 0 &&
           static_cast<double>(ratio.outputs) / static_cast<double>(ratio.inputs) != scale);
  return ratio;
}

// Output i lies at (scale * i + offset) / divisor. A scale of 0 puts all on the first input.
AxisWindow position_line(Coordinates rule, std::int64_t from, std::int64_t to, Ratio ratio) {
  const std::int64_t p = ratio.outputs;
  const std::int64_t q = ratio.inputs;
  if (rule == Coordinates::asymmetric) return {.scale = q, .divisor = p};
  if (rule == Coordinates::align_corners) {
    const std::int64_t divisor = checked_mul(p, from) - q;
    if (to == 1 || divisor <= 0) return {.scale = 0};
    return {.scale = checked_mul(from - 1, q), .divisor = divisor};
  }
  if (rule == Coordinates::pytorch_half_pixel && to == 1) return {.scale = 0};
  AxisWindow line{.scale = checked_mul(2, q), .offset = q - p, .divisor = checked_mul(2, p)};
  if (rule == Coordinates::tf_half_pixel_for_nn) line.offset = q;
  if (rule == Coordinates::half_pixel_symmetric) {
    line.offset = checked_mul(from - 1, p) - checked_mul(to - 1, q);
  }
  return line;
}

// What to add to a numerator, so that rounding its quotient down rounds by the rule.
std::int64_t rounding_bias(Rounding rounding, std::int64_t divisor) {
  if (rounding == Rounding::floor) return 0;
  if (rounding == Rounding::ceil) return divisor - 1;
  return rounding == Rounding::round_prefer_ceil ? divisor / 2 : (divisor - 1) / 2;
}

}  // namespace

AxisWindow resize_window(const ResizeRule& rule, std::int64_t from, std::int64_t to,
                         std::optional<double> scale) {
  if (scale && !(*scale > 0 && std::abs(*scale * from - to) <= 1 + 1e-6 * to)) {
    fail(ErrorCode::invalid_argument, "\"scales\" holds ", Scalar(*scale), ", which does not take ",
         from, " elements to ", to);
  }
  const std::int64_t common = std::gcd(from, to);
  const Ratio ratio = scale ? ratio_of_scale(*scale) : Ratio{to / common, from / common};
  AxisWindow window = position_line(rule.coordinates, from, to, ratio);
  if (window.scale == 0) return {.divisor = to};

  std::int64_t factor = std::gcd(window.scale, window.divisor);
  if (rule.mode == Interpolation::linear) {
    window.size = 2;
    factor = std::gcd(factor, window.offset);  // The remainder is the weight, and must stay exact.
  } else {
    window.offset = checked_add(window.offset, rounding_bias(rule.rounding, window.divisor));
  }
  window.scale /= factor;
  window.offset = floor_div(window.offset, factor);
  window.divisor /= factor;
  const __int128_t furthest =
      __int128_t{window.scale} * to + std::abs(window.offset) + window.divisor;
  if (furthest > std::numeric_limits<std::int64_t>::max()) {
    fail(ErrorCode::limit, "the exact positions of ", to, " elements among ", from,
         " overflow 63 bits");
  }
  return window;
}

}  // namespace mullion::detail
