#include <gtest/gtest.h>

#include <cmath>
#include <vector>

#include "tests/kernels/windowed_call.h"
#include "tests/support/errors.h"

namespace mullion::test {
namespace {

struct InputPosition {
  std::int64_t numerator;
  std::int64_t denominator;

  std::int64_t floor() const { return detail::floor_div(numerator, denominator); }
  std::int64_t rest() const { return numerator - floor() * denominator; }
};

// Where output i of m lies among n inputs.
InputPosition position_by(Coordinates rule, std::int64_t i, std::int64_t n, std::int64_t m) {
  if (rule == Coordinates::asymmetric) return {i * n, m};
  if (rule == Coordinates::tf_half_pixel_for_nn) return {(2 * i + 1) * n, 2 * m};
  if (rule == Coordinates::align_corners) return {i * (n - 1), std::max<std::int64_t>(m - 1, 1)};
  if (rule == Coordinates::pytorch_half_pixel && m == 1) return {0, 1};
  return {(2 * i + 1) * n - m, 2 * m};
}

std::int64_t rounded_by(Rounding rule, InputPosition at) {
  if (rule == Rounding::floor) return at.floor();
  if (rule == Rounding::ceil) return at.floor() + (at.rest() > 0);
  const bool tie = 2 * at.rest() == at.denominator;
  return at.floor() + (tie ? rule == Rounding::round_prefer_ceil : 2 * at.rest() > at.denominator);
}

struct ResizeCase {
  DType type;
  Shape from;
  Shape to;
  Interpolation mode;
  ResizeOptions options = {};

  // The result at `index`, whose axes before `axis` are the input's already.
  long double value_at(Index index, int axis, const Field& input,
                       const std::vector<long double>& numbers) const {
    if (axis == from.rank()) return numbers.at(input.position(index));
    const InputPosition at = position_by(options.coordinates, index[axis], from[axis], to[axis]);
    const bool linear = mode == Interpolation::linear;
    index[axis] = linear ? at.floor() : rounded_by(options.rounding, at);
    const long double low = value_at(index, axis + 1, input, numbers);
    if (!linear || at.rest() == 0) return low;
    ++index[axis];
    return low + (value_at(index, axis + 1, input, numbers) - low) * at.rest() / at.denominator;
  }
};

void expect_resize(const ResizeCase& test, Random& random) {
  SCOPED_TRACE(testing::Message() << "to " << test.to << ", mode " << static_cast<int>(test.mode)
                                  << ", rule " << static_cast<int>(test.options.coordinates));
  const auto op = [&](const Value& x) { return resize(x, test.to, test.mode, test.options); };
  const auto define = [&](const Index& index, const Field& input, const auto& numbers) {
    return Bounded{test.value_at(index, 0, input, numbers),
                   test.mode == Interpolation::linear ? 6 * epsilon_of(test.type) : 0};
  };
  expect_definition({test.type, test.from, op, define}, random);
}

ResizeCase random_resize(DType type, Interpolation mode, Random& random) {
  const std::int64_t channels = random.pick({1, 1, 1, 2, 3, 3, 4, 5, 17, 40});
  const std::int64_t width = random.between(1, 160 / channels);
  const std::int64_t other = random.pick({2 * width, width / 2, width / 3, width / 9, width * 2 / 3,
                                          random.between(1, 200 / channels)});
  ResizeCase test{type,
                  {random.between(1, 6), width},
                  {random.between(1, 6), std::max<std::int64_t>(other, 1)},
                  mode};
  if (channels > 1) {
    test.from.push_back(channels);
    test.to.push_back(channels);
  }
  return test;
}

TEST(Resize, NearestCopiesElementsOfEverySize) {
  Random random(1);
  for (int round = 0; round < 100; ++round) {
    const DType type = random.pick({DType::u8, DType::u8, DType::i16, DType::f32, DType::u64});
    expect_resize(random_resize(type, Interpolation::nearest, random), random);
  }
}

TEST(Resize, LinearMeetsTheDefinition) {
  Random random(2);
  for (int round = 0; round < 80; ++round) {
    const DType type = random.pick({DType::f32, DType::f32, DType::f64});
    expect_resize(random_resize(type, Interpolation::linear, random), random);
  }
}

TEST(Resize, EveryRuleOfPositionAndRoundingMeetsItsDefinition) {
  Random random(3);
  for (const Coordinates coordinates :
       {Coordinates::half_pixel, Coordinates::pytorch_half_pixel, Coordinates::half_pixel_symmetric,
        Coordinates::align_corners, Coordinates::asymmetric, Coordinates::tf_half_pixel_for_nn}) {
    for (const Rounding rounding : {Rounding::round_prefer_ceil, Rounding::round_prefer_floor,
                                    Rounding::floor, Rounding::ceil}) {
      for (const Interpolation mode : {Interpolation::nearest, Interpolation::linear}) {
        const Shape from = {random.between(1, 4), random.between(1, 12)};
        const Shape to = {random.between(1, 4), random.between(1, 24)};
        expect_resize({DType::f32, from, to, mode, {{}, coordinates, rounding}}, random);
      }
    }
  }
}

TEST(Resize, VolumesAndLongRowsMeetTheDefinition) {
  Random random(4);
  expect_resize({DType::f32, {3, 9, 20}, {5, 4, 33}, Interpolation::linear}, random);
  expect_resize({DType::f64, {7, 700}, {9, 450}, Interpolation::linear}, random);
  expect_resize({DType::u8, {2, 1000, 3}, {3, 701, 3}, Interpolation::nearest}, random);
}

TEST(Resize, BadFieldsAreRefusedByName) {
  Graph graph;
  const Value x = graph.input<std::uint8_t>("x", {0, 4});
  constexpr ErrorCode invalid = ErrorCode::invalid_argument;
  EXPECT_TRUE(throws(invalid, {"linear", "cast"}, [&] { resize(x, {8}, Interpolation::linear); }));
  EXPECT_TRUE(throws(invalid, {"\"sizes\"", "axis 0"}, [&] {
    resize(x, {2, 4}, Interpolation::nearest);
  }));
  EXPECT_TRUE(throws(invalid, {"\"scales\"", "4 elements to 8"},
                     [&] { resize(x, {8}, Interpolation::nearest, {.scales = {3}}); }));
}

}  // namespace
}  // namespace mullion::test
