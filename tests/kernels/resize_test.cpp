#include <gtest/gtest.h>

#include <cmath>
#include <limits>
#include <vector>

#include "tests/kernels/windowed_call.h"
#include "tests/support/errors.h"
#include "tests/support/run.h"
#include "tests/support/targets.h"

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

// Each of `row` is a pixel of `channels` equal elements. Gives the last channel of the result.
template <class T>
std::vector<T> resized_pixels(const std::vector<T>& row, std::int64_t size, std::int64_t channels,
                              Coordinates rule) {
  std::vector<T> in;
  for (const T value : row) in.insert(in.end(), channels, value);
  const Shape shape = {std::ssize(row), channels};
  Graph graph;
  graph.output("y", resize(graph.input<T>("x", shape), {size, channels}, Interpolation::linear,
                           {.coordinates = rule}));
  Tensor out(dtype_of<T>, {size, channels});
  Executor(plan(graph)).run({View<const T>(in.data(), shape)}, {out});
  std::vector<T> result(size);
  for (std::int64_t i = 0; i < size; ++i) result[i] = out.view<T>()(i, channels - 1);
  return result;
}

template <class T>
void expect_infinities_kept_in_place() {
  constexpr T inf = std::numeric_limits<T>::infinity();
  using Row = std::vector<T>;
  for (const std::int64_t channels : {1, 3, 70}) {
    EXPECT_EQ(resized_pixels<T>({2, 4, inf}, 3, channels, Coordinates::half_pixel),
              (Row{2, 4, inf}));
    EXPECT_EQ(resized_pixels<T>({2, 4, -inf, 6}, 7, channels, Coordinates::align_corners),
              (Row{2, 3, 4, -inf, -inf, -inf, 6}));
    EXPECT_EQ(resized_pixels<T>({1, NAN, inf, NAN}, 2, channels, Coordinates::asymmetric),
              (Row{1, inf}));
  }
}

TEST(Resize, ATapOfWeightZeroAddsNothing) {
  for_each_target([] {
    expect_infinities_kept_in_place<float>();
    expect_infinities_kept_in_place<double>();
  });
}

TEST(Resize, ATinyWeightIsNotZero) {
  // Output 1 lies at 1 - 2^-28, which an f32 rounds to 1.
  const float in[] = {INFINITY, 5};
  Graph graph;
  graph.output("y",
               resize(graph.input<float>("x", {2}), {2}, Interpolation::linear,
                      {.coordinates = Coordinates::asymmetric, .scales = {0x1p28 / (0x1p28 - 1)}}));
  Tensor out(DType::f32, {2});
  Executor(plan(graph)).run({View<const float>(in, {2})}, {out});
  EXPECT_EQ(out.view<float>()(1), INFINITY);
}

}  // namespace
}  // namespace mullion::test
