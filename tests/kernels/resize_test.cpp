#include <gtest/gtest.h>

#include <array>
#include <cmath>
#include <limits>
#include <optional>
#include <vector>

#include "tests/kernels/windowed_call.h"
#include "tests/support/errors.h"
#include "tests/support/reference_resize.h"
#include "tests/support/run.h"
#include "tests/support/targets.h"

namespace mullion::test {
namespace {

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

  Value applied_to(const Value& x) const { return resize(x, to, mode, options); }

  // The same as fields, for the reference.
  Op op() const {
    constexpr const char* modes[] = {"nearest", "linear", "cubic", "lanczos", "box"};
    Op op{"resize",
          {{"sizes", list_of(to)},
           {"mode", modes[static_cast<int>(mode)]},
           {"coordinates", coordinates_names[static_cast<int>(options.coordinates)]},
           {"antialias", options.antialias}}};
    if (!options.axes.empty()) op.attributes.emplace_back("axes", list_of(options.axes));
    if (options.cubic_a) op.attributes.emplace_back("cubic_a", *options.cubic_a);
    if (options.exclude_outside) {
      op.attributes.emplace_back("exclude_outside", *options.exclude_outside);
    }
    return op;
  }
};

std::ostream& operator<<(std::ostream& out, const ResizeCase& test) {
  return out << test.type << test.from << " to " << test.to << ", mode "
             << static_cast<int>(test.mode) << ", rule "
             << static_cast<int>(test.options.coordinates) << ", antialias "
             << test.options.antialias;
}

// Calls the kernel itself, on views with gaps. It takes floats, antialiased bytes and `nearest`.
void expect_resize(const ResizeCase& test, Random& random) {
  SCOPED_TRACE(testing::Message() << test);
  std::optional<Array> filtered;
  const auto define = [&](Index index, const Field& input, const auto& numbers) {
    if (test.mode == Interpolation::nearest) {
      for (int axis = 0; axis < index.rank(); ++axis) {
        index[axis] = rounded_by(
            test.options.rounding,
            position_by(test.options.coordinates, index[axis], test.from[axis], test.to[axis]));
      }
      return Bounded{numbers.at(input.position(index))};
    }
    if (!filtered) {
      Array x(test.type, test.from);
      for_each_index(intersect(input.box, box_of(x.shape)), [&](const Index& at) {
        x.bits[flat_index(x.shape, at)] = input.bits[input.position(at)];
      });
      filtered = evaluate(test.op(), {&x})[0];
    }
    const std::int64_t at = flat_index(filtered->shape, index);
    return Bounded{value_of(filtered->bits[at], test.type),
                   is_float(test.type) ? 64 * epsilon_of(test.type) : 0};
  };
  const auto op = [&](const Value& x) { return test.applied_to(x); };
  expect_definition({test.type, test.from, op, define}, random);
}

Array run_on(const Graph& graph, const Array& x, const PlanOptions& options = {}) {
  Tensor in(x.type, x.shape);
  store(in.view(), x);
  Tensor out(graph.outputs()[0].type(), graph.outputs()[0].shape());
  Executor(plan(graph, options)).run({in}, {out});
  return array_of(out.view());
}

Graph graph_of(const ResizeCase& test) {
  Graph graph;
  graph.output("y", test.applied_to(graph.input("x", test.type, test.from)));
  return graph;
}

ResizeCase random_resize(DType type, Interpolation mode, Random& random) {
  const std::int64_t channels = random.pick({1, 1, 1, 2, 3, 3, 4, 5, 7, 8, 11, 17, 40});
  const std::int64_t width = random.between(1, 160 / channels);
  const std::int64_t other = random.pick({2 * width, width / 2, width / 3, width / 9, width * 2 / 3,
                                          random.between(1, 200 / channels)});
  ResizeCase test{type,
                  {random.between(1, 6), width},
                  {random.between(1, 6), std::max<std::int64_t>(other, 1)},
                  mode};
  if (channels > 1) test.from.push_back(channels);
  if (channels > 1 && mode == Interpolation::nearest) test.to.push_back(channels);
  if (mode != Interpolation::nearest) test.options.axes = {0, 1};
  return test;
}

constexpr std::array smooth_modes = {Interpolation::linear, Interpolation::cubic,
                                     Interpolation::lanczos};
constexpr std::array antialiased_modes = {Interpolation::linear, Interpolation::cubic,
                                          Interpolation::lanczos, Interpolation::box};

TEST(Resize, NearestCopiesElementsOfEverySize) {
  Random random(1);
  for (int round = 0; round < 100; ++round) {
    const DType type = random.pick({DType::u8, DType::u8, DType::i16, DType::f32, DType::u64});
    expect_resize(random_resize(type, Interpolation::nearest, random), random);
  }
}

TEST(Resize, FiltersOfFloatsMeetTheDefinition) {
  Random random(2);
  for (int round = 0; round < 60; ++round) {
    const DType type = random.pick({DType::f32, DType::f32, DType::f64});
    expect_resize(random_resize(type, smooth_modes[round % 3], random), random);
  }
}

TEST(Resize, AntialiasingMeetsTheDefinitionAndForBytesToTheBit) {
  Random random(5);
  for (int round = 0; round < 100; ++round) {
    const DType type = random.pick({DType::u8, DType::u8, DType::u8, DType::f32, DType::f64});
    ResizeCase test = random_resize(type, antialiased_modes[round % 4], random);
    test.options.antialias = true;
    if (random.percent(20)) test.options.cubic_a = random.pick({-2.0, -1.0, 1.0});
    if (random.percent(20)) test.options.exclude_outside = false;
    expect_resize(test, random);
  }
}

TEST(Resize, AntialiasedBytesAreRoundedAfterEachAxisFromTheLast) {
  // The rows' means, 1/2 and 0, round to 1 and 0, whose mean rounds to 1. The exact mean is 1/4.
  const ResizeCase test{DType::u8, {2, 2}, {1, 1}, Interpolation::box, {.antialias = true}};
  EXPECT_EQ(run_graph<std::uint8_t>(graph_of(test), {{1, 0, 0, 0}})[0], 1);
  EXPECT_EQ(run_graph<std::uint8_t>(graph_of(test), {{1, 2, 0, 1}})[0], 2);
  EXPECT_EQ(run_graph<std::uint8_t>(graph_of(test), {{1, 0, 0, 1}})[0], 1);
  // By columns first, this would be 2.
  EXPECT_EQ(run_graph<std::uint8_t>(graph_of(test), {{1, 1, 0, 2}})[0], 1);
}

TEST(Resize, OtherIntegersAreWithinOneOfTheExactResult) {
  Random random(6);
  for (int round = 0; round < 60; ++round) {
    const DType type = random.pick({DType::u8, DType::u8, DType::i8, DType::u16, DType::i16});
    ResizeCase test = random_resize(type, smooth_modes[round % 3], random);
    test.options.antialias = type != DType::u8 && random.percent(50);
    SCOPED_TRACE(testing::Message() << test);
    const Array x = random_array(type, test.from, random, 30);
    const Array exact = evaluate(test.op(), {&x})[0];
    for_each_target([&] {
      const Array found = run_on(graph_of(test), x);
      ASSERT_EQ(found.type, exact.type);
      for (std::size_t at = 0; at < exact.bits.size(); ++at) {
        ASSERT_LE(std::abs(value_of(found.bits[at], type) - value_of(exact.bits[at], type)), 1);
      }
    });
  }
}

TEST(Resize, EveryRuleOfPositionAndRoundingMeetsItsDefinition) {
  Random random(3);
  for (const Coordinates coordinates :
       {Coordinates::half_pixel, Coordinates::pytorch_half_pixel, Coordinates::half_pixel_symmetric,
        Coordinates::align_corners, Coordinates::asymmetric, Coordinates::tf_half_pixel_for_nn}) {
    for (const Rounding rounding : {Rounding::round_prefer_ceil, Rounding::round_prefer_floor,
                                    Rounding::floor, Rounding::ceil}) {
      for (const Interpolation mode : {Interpolation::nearest, smooth_modes[random.below(3)]}) {
        const Shape from = {random.between(1, 4), random.between(1, 12)};
        const Shape to = {random.between(1, 4), random.between(1, 24)};
        const ResizeOptions options{
            .coordinates = coordinates, .rounding = rounding, .antialias = random.percent(30)};
        expect_resize({DType::f32, from, to, mode, options}, random);
      }
    }
  }
}

TEST(Resize, VolumesAndLongRowsMeetTheDefinition) {
  Random random(4);
  expect_resize({DType::f32, {3, 9, 20}, {5, 4, 33}, Interpolation::linear}, random);
  expect_resize({DType::f64, {7, 700}, {9, 450}, Interpolation::linear}, random);
  expect_resize({DType::u8, {2, 1000, 3}, {3, 701, 3}, Interpolation::nearest}, random);
  const ResizeOptions antialias{.antialias = true};
  expect_resize({DType::u8, {5, 9, 30}, {3, 11, 7}, Interpolation::linear, antialias}, random);
  expect_resize({DType::u8, {37, 900}, {19, 401}, Interpolation::box, antialias}, random);
  expect_resize({DType::f32, {2, 3000}, {2}, Interpolation::box, antialias}, random);
}

// Pixels that depend only on their column, or only on their row, are resized as one line is.
TEST(Resize, ImagesLargerThanABlockOrATableAreResizedAsTheirLinesAre) {
  const auto image = [](const Shape& shape, int axis, const Array& line) {
    std::vector<std::uint8_t> pixels;
    for (std::int64_t y = 0; y < shape[0]; ++y) {
      for (std::int64_t x = 0; x < shape[1]; ++x) pixels.push_back(line.bits[axis == 0 ? y : x]);
    }
    return pixels;
  };
  const ResizeOptions antialias{.antialias = true};
  Random random(7);
  for (const auto& [from, to] :
       {std::pair<Shape, Shape>{{900, 1300}, {333, 1201}}, {{2, 50000}, {3, 70001}}}) {
    const Graph graph = graph_of({DType::u8, from, to, Interpolation::cubic, antialias});
    for (const int axis : {0, 1}) {
      const ResizeCase one{DType::u8, {from[axis]}, {to[axis]}, Interpolation::cubic, antialias};
      const Array line = random_array(DType::u8, one.from, random);
      const auto expected = image(to, axis, evaluate(one.op(), {&line})[0]);
      for (const Shape& tile : {Shape{}, to}) {
        EXPECT_TRUE(run_graph<std::uint8_t>(graph, {image(from, axis, line)},
                                            {.schedule = {.tile = tile}}) == expected);
      }
    }
  }
}

TEST(Resize, ACropRequiresOnlyWhatItsTapsCoverAndNoPadding) {
  Graph graph;
  const Value x = graph.input<std::uint8_t>("x", {3000, 4000, 3});
  const Value small =
      resize(x, {300, 400}, Interpolation::cubic, {.axes = {0, 1}, .antialias = true});
  graph.output("y", slice(small, {{100, 200}}, {0}));
  const TensorPlan input = plan(graph).tensor("x");
  // The first and the last row lie at 1005 and 1995, and the filter reaches 20 to either side.
  EXPECT_EQ(input.required, (Box{{985, 2015}, {0, 4000}, {0, 3}}));
  EXPECT_EQ(input.padding, Padding::filled(3, {}));
}

TEST(Resize, PlanningNeedsNoTableAsLongAsAnAxis) {
  constexpr std::int64_t huge = std::int64_t{1} << 30;
  for (const Shape& to : {Shape{huge / 3, huge + 1}, Shape{2, 3}}) {
    const ResizeCase test{DType::u8, {huge, huge}, to, Interpolation::lanczos, {.antialias = true}};
    EXPECT_TRUE(plan(graph_of(test)).valid("y").is_all());
  }
}

TEST(Resize, BadFieldsAreRefusedByName) {
  Graph graph;
  const Value x = graph.input<std::uint8_t>("x", {0, 4});
  constexpr ErrorCode invalid = ErrorCode::invalid_argument;
  const Value wide = graph.input<std::int32_t>("wide", {4});
  EXPECT_TRUE(
      throws(invalid, {"\"wide\"", "cast"}, [&] { resize(wide, {8}, Interpolation::linear); }));
  EXPECT_TRUE(throws(invalid, {"box", "antialias"}, [&] { resize(x, {8}, Interpolation::box); }));
  for (const double a : {-3.0, double{NAN}}) {
    EXPECT_TRUE(throws(invalid, {"\"cubic_a\""}, [&] {
      resize(x, {8}, Interpolation::cubic, {.antialias = true, .cubic_a = a});
    }));
  }
  for (const std::vector<double>& roi : {std::vector<double>{1, 0}, {0}, {0, NAN}}) {
    EXPECT_TRUE(throws(invalid, {"\"roi\""}, [&] {
      apply_op("resize", {wide},
               {{"sizes", list_of({8})}, {"mode", "nearest"}, {"roi", list_of(roi)}});
    }));
  }
  EXPECT_TRUE(throws(invalid, {"\"sizes\"", "axis 0"}, [&] {
    resize(x, {2, 4}, Interpolation::nearest);
  }));
  EXPECT_TRUE(throws(invalid, {"\"scales\"", "4 elements to 8"},
                     [&] { resize(x, {8}, Interpolation::nearest, {.scales = {3}}); }));
}

// Each of `row` is a pixel of `channels` equal elements. Gives the last channel of the result.
template <class T>
std::vector<T> resized_pixels(const std::vector<T>& row, std::int64_t size, std::int64_t channels,
                              Coordinates rule, Interpolation mode = Interpolation::linear) {
  std::vector<T> in;
  for (const T value : row) in.insert(in.end(), channels, value);
  const Shape shape = {std::ssize(row), channels};
  Graph graph;
  graph.output("y",
               resize(graph.input<T>("x", shape), {size, channels}, mode, {.coordinates = rule}));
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
    for (const Interpolation mode : smooth_modes) {
      EXPECT_EQ(
          resized_pixels<T>({1, inf, 3, NAN, 5, -inf}, 3, channels, Coordinates::asymmetric, mode),
          (Row{1, 3, 5}));
    }
  }
}

TEST(Resize, ATapOfWeightZeroAddsNothing) {
  for_each_target([] {
    expect_infinities_kept_in_place<float>();
    expect_infinities_kept_in_place<double>();
  });
}

TEST(Resize, AZeroWeightAmongAntialiasedTapsAddsNothing) {
  // Output 2 lies on input 7, and the filter, stretched by 3, is 0 at inputs 4 and 10.
  std::vector<float> row(15, 1);
  row[4] = row[10] = INFINITY;
  for (const Interpolation mode : smooth_modes) {
    const Graph graph = graph_of({DType::f32, {15}, {5}, mode, {.antialias = true}});
    EXPECT_FLOAT_EQ(run_graph<float>(graph, {row})[2], 1);
  }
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
