// The reference's resize. It knows neither "scales" nor "roi", and `nearest` only by its defaults.
#pragma once

#include <array>
#include <cstdint>

#include "mullion/kernels/ops.h"
#include "tests/support/meaning.h"

namespace mullion::test {

// In the order of the enumerators.
inline constexpr std::array coordinates_names = {"half_pixel",           "pytorch_half_pixel",
                                                 "half_pixel_symmetric", "align_corners",
                                                 "asymmetric",           "tf_half_pixel_for_nn"};

struct InputPosition {
  std::int64_t numerator;
  std::int64_t denominator;

  std::int64_t rest() const { return (numerator % denominator + denominator) % denominator; }
  std::int64_t floor() const { return (numerator - rest()) / denominator; }
};

// Where output i of m lies among n inputs.
InputPosition position_by(Coordinates rule, std::int64_t i, std::int64_t n, std::int64_t m);

Meaning resize_meaning(const Fields& fields, const Array& x);

}  // namespace mullion::test
