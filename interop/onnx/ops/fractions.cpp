#include "mullion/interop/onnx/ops/fractions.h"

#include <cmath>
#include <limits>
#include <utility>

namespace mullion::detail::importer {

// Descends the Stern-Brocot tree, in which simpler fractions come first. Each term of the continued
// fraction is a run of steps that near the number from one side, so the run can be bisected. All
// the integers here are exact as doubles.
double intended_fraction(double stored) {
  const double size = std::abs(stored);
  if (!(size > 0x1p-24 && size < 0x1p24) || static_cast<float>(size) != size) return stored;
  struct Fraction {
    double above, below;
  };
  Fraction last{1, 0};
  Fraction before{0, 1};
  const auto after = [&](double steps) {
    return Fraction{steps * last.above + before.above, steps * last.below + before.below};
  };
  const auto value_after = [&](double steps) { return after(steps).above / after(steps).below; };
  const auto fits = [&](double steps) { return static_cast<float>(value_after(steps)) == size; };
  Fraction rest{size, 1};
  while (true) {
    const double remainder = std::fmod(rest.above, rest.below);
    double steps = (rest.above - remainder) / rest.below;
    if (fits(steps)) {
      for (double too_few = 0; steps - too_few > 1;) {
        const double middle = std::floor((too_few + steps) / 2);
        (fits(middle) ? steps : too_few) = middle;
      }
      return std::copysign(value_after(steps), stored);
    }
    before = std::exchange(last, after(steps));
    rest = {rest.below, remainder};
  }
}

double without_rounding_error(double value, double magnitude) {
  const double nearest = std::round(2 * value) / 2;
  const double error = 8 * std::numeric_limits<double>::epsilon() * magnitude;
  return std::abs(value - nearest) <= error ? nearest : value;
}

}  // namespace mullion::detail::importer
