#include "mullion/kernels/resize/positions.h"

#include <algorithm>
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

Positions positions_by_rule(Coordinates rule, std::int64_t from, std::int64_t to, Ratio ratio) {
  const std::int64_t p = ratio.outputs;
  const std::int64_t q = ratio.inputs;
  if (rule == Coordinates::asymmetric) return {.scale = q, .divisor = p};
  if (rule == Coordinates::align_corners) {
    const std::int64_t divisor = checked_mul(p, from) - q;
    if (to == 1 || divisor <= 0) return {.scale = 0};
    return {.scale = checked_mul(from - 1, q), .divisor = divisor};
  }
  if (rule == Coordinates::pytorch_half_pixel && to == 1) return {.scale = 0};
  Positions line{.scale = checked_mul(2, q), .offset = q - p, .divisor = checked_mul(2, p)};
  if (rule == Coordinates::tf_half_pixel_for_nn) line.offset = q;
  if (rule == Coordinates::half_pixel_symmetric) {
    line.offset = checked_mul(from - 1, p) - checked_mul(to - 1, q);
  }
  return line;
}

// A fraction of an axis, over `inputs`.
Ratio ratio_of_fraction(double fraction) {
  if (std::abs(fraction) < 0x1p-40) return {0, 1};
  const Ratio size = ratio_of_scale(std::abs(fraction));
  return {fraction < 0 ? -size.outputs : size.outputs, size.inputs};
}

// Exact if its ends are simple fractions, and otherwise in fixed point.
Positions positions_in_region(const ResizedAxis& axis) {
  const auto [start, end] = *axis.region;
  if (!(start <= end)) {
    fail(ErrorCode::invalid_argument, "\"roi\" must rise, but goes from ", Scalar(start), " to ",
         Scalar(end));
  }
  const double reach = (std::max(-start, end) + 8) * static_cast<double>(axis.from);
  if (!(reach < 0x1p48)) fail(ErrorCode::limit, "the positions in \"roi\" overflow");
  const auto [a, b] = ratio_of_fraction(start);
  const auto [c, d] = ratio_of_fraction(end);
  const std::int64_t last = axis.from - 1;
  const std::int64_t steps = axis.to - 1;
  if (reach * b * d * (steps + 2) < 0x1p59) {
    if (steps == 0) return {.scale = 0, .offset = last * (a * d + c * b), .divisor = 2 * b * d};
    return {last * (c * b - a * d), last * a * d * steps, b * d * steps};
  }
  const std::int64_t divisor = std::int64_t{1} << (58 - std::ilogb(reach));
  const auto fixed = [&](long double fraction) {
    return static_cast<std::int64_t>(std::ceil(fraction * last * divisor));
  };
  if (steps == 0) return {0, fixed((start + end) / 2), divisor};
  return {fixed((static_cast<long double>(end) - start) / steps), fixed(start), divisor};
}

// What to add to a numerator, so that rounding its quotient down rounds by the rule.
std::int64_t rounding_bias(Rounding rounding, std::int64_t divisor) {
  if (rounding == Rounding::floor) return 0;
  if (rounding == Rounding::ceil) return divisor - 1;
  return rounding == Rounding::round_prefer_ceil ? divisor / 2 : (divisor - 1) / 2;
}

}  // namespace

std::int64_t scaled_extent(std::int64_t extent, double scale) {
  if (!(scale > 0) || std::isinf(scale)) {
    fail(ErrorCode::invalid_argument, "\"scales\" holds ", Scalar(scale),
         ", but each must be finite and above 0");
  }
  const Ratio ratio = ratio_of_scale(scale);
  const Wide size = Wide{extent} * ratio.outputs / ratio.inputs;
  if (size > std::numeric_limits<std::int64_t>::max()) {
    fail(ErrorCode::limit, extent, " elements at the scale ", scale, " overflow 63 bits");
  }
  return static_cast<std::int64_t>(size);
}

Positions positions_of(Coordinates rule, const ResizedAxis& axis) {
  const auto [from, to, scale, region] = axis;
  if (scale && !(*scale > 0 && std::abs(*scale * from - to) <= 1 + 1e-6 * to)) {
    fail(ErrorCode::invalid_argument, "\"scales\" holds ", Scalar(*scale), ", which does not take ",
         from, " elements to ", to);
  }
  const std::int64_t common = std::gcd(from, to);
  const Ratio ratio = scale ? ratio_of_scale(*scale) : Ratio{to / common, from / common};
  const Positions line =
      region ? positions_in_region(axis) : positions_by_rule(rule, from, to, ratio);
  const std::int64_t factor = std::gcd(std::gcd(line.scale, line.divisor), line.offset);
  return {line.scale / factor, line.offset / factor, line.divisor / factor};
}

AxisWindow window_around(const Positions& positions, std::int64_t outputs, Wide first, Wide end) {
  const auto floor_of = [](Wide a, Wide b) { return a / b - (a % b < 0); };
  const std::int64_t factor = std::gcd(positions.scale, positions.divisor);
  Wide scale = positions.scale / factor;
  Wide divisor = positions.divisor / factor;
  Wide offset = floor_of(positions.offset + first, factor);
  const Wide size = -floor_of(offset - floor_of(positions.offset + end, factor), divisor);
  if (scale == 0) {  // A window must move, but it need not get as far as the next element.
    scale = 1;
    divisor = outputs;
    offset *= outputs;
  }
  const Wide furthest = scale * outputs + std::max(offset, -offset) + std::max(divisor, size);
  if (furthest > std::numeric_limits<std::int64_t>::max()) {
    fail(ErrorCode::limit, "the exact positions of ", outputs, " elements overflow 63 bits");
  }
  return {.scale = static_cast<std::int64_t>(scale),
          .offset = static_cast<std::int64_t>(offset),
          .divisor = static_cast<std::int64_t>(divisor),
          .size = static_cast<std::int64_t>(size)};
}

AxisWindow nearest_window(const Positions& positions, std::int64_t outputs, Rounding rounding) {
  const Wide bias = rounding_bias(rounding, positions.divisor);
  return window_around(positions, outputs, bias, bias + positions.divisor);
}

}  // namespace mullion::detail
