#include <gtest/gtest.h>

#include <cmath>

#include "tests/kernels/planned_call.h"
#include "tests/support/errors.h"
#include "tests/support/run.h"
#include "tests/support/targets.h"

namespace mullion::test {
namespace {

struct ScatterCase {
  DType type;
  Shape result;
  DType index_type;
  Shape domain;
  std::vector<Shape> shapes;  // Of the values and the indices, with the domain's rank.
};

void expect_scatter(const ScatterCase& test, Random& random) {
  SCOPED_TRACE(testing::Message() << test.type << test.result << " from " << test.domain);
  Graph graph;
  std::vector<Value> operands;
  std::vector<std::vector<std::int64_t>> numbers;
  std::vector<ElementBits> inputs;
  for (int k = 0; k < std::ssize(test.shapes); ++k) {
    const DType type = k == 0 ? test.type : test.index_type;
    operands.push_back(graph.input("x" + std::to_string(k), type, test.shapes[k]));
    for (std::int64_t& number : numbers.emplace_back(volume(test.shapes[k]))) {
      number = k == 0              ? random.between(1, 99)
               : type == DType::u8 ? random.below(256)
               : random.percent(1) ? random.pick({-1, INT32_MIN, INT32_MAX})
                                   : random.between(0, test.result[k - 1]);
    }
    ElementBits& bits = inputs.emplace_back();
    for (const std::int64_t n : numbers[k]) bits.push_back(bits_for(type, static_cast<double>(n)));
  }
  graph.output(
      scatter_add(operands[0], std::vector(operands.begin() + 1, operands.end()), test.result));

  std::vector<double> totals(volume(test.result));
  detail::for_each_index(box_of(test.domain), [&](const Index& index) {
    const auto number = [&](int k) {
      std::int64_t at = 0;
      const Shape& shape = test.shapes[k];
      for (int a = 0; a < index.rank(); ++a) at = at * shape[a] + index[a] % shape[a];
      return numbers[k][at];
    };
    std::int64_t at = 0;
    for (int a = 0; a < test.result.rank(); ++a) {
      const std::int64_t place = number(a + 1);
      if (place < 0 || place >= test.result[a]) return;
      at = at * test.result[a] + place;
    }
    totals[at] += static_cast<double>(number(0));
  });
  ElementBits expected;
  for (const double total : totals) expected.push_back(bits_for(test.type, total));
  EXPECT_TRUE(run_planned(graph, inputs) == expected);
  EXPECT_TRUE(run_planned(graph, inputs, &random) == expected);
}

TEST(Scatter, AddsEachValueAtItsIndicesAndDropsThoseOutside) {
  for_each_target([] {
    Random random(1);
    expect_scatter({DType::f32, {7, 5}, DType::i32, {9, 301}, {{9, 301}, {9, 301}, {1, 301}}},
                   random);
    expect_scatter({DType::i8, {300}, DType::i64, {5000}, {{5000}, {5000}}}, random);
    expect_scatter({DType::u16, {200}, DType::u8, {999}, {{1}, {999}}}, random);
    expect_scatter({DType::f64, {}, DType::i32, {40}, {{40}}}, random);
  });
}

TEST(Scatter, DropsTheHighestByteFromRowsThatAreOneTooShortForIt) {
  const int one = 1;
  Graph graph;
  const Value row = iota(graph, {2, 1}, 0, DType::i32);
  const Value bytes = graph.input<std::uint8_t>("bytes", {2, 256});
  graph.output(
      scatter_add(graph.constant("one", AnyView(&one, DType::i32, {})), {row, bytes}, {2, 255}));
  EXPECT_EQ((run_graph<int, std::uint8_t>(graph, {ramp<std::uint8_t>({2, 256})})),
            std::vector<int>(2 * 255, 1));
}

TEST(Scatter, GivesTheSameInBlocksOfValues) {
  Random random(2);
  const Shape image = {75, 333, 3};
  expect_scatter({DType::i32, {256}, DType::u8, {70'001}, {{1}, {70'001}}}, random);
  expect_scatter({DType::f32, {3, 600}, DType::i32, image, {image, {1, 1, 3}, image}}, random);
}

TEST(Scatter, GivesTheSameInPartsOfTheResult) {
  Random random(3);
  const Shape image = {90, 120};
  expect_scatter({DType::f32, {12, 43, 41}, DType::i32, image, {image, image, {90, 1}, {1, 120}}},
                 random);
  expect_scatter({DType::i64, {20'000}, DType::i32, {5000}, {{5000}, {5000}}}, random);
}

TEST(Scatter, OfFloatsIsAccurateAndIgnoresTiles) {
  Graph graph;
  const Value bin = graph.input<std::uint8_t>("bin", {1});
  graph.output(scatter_add(graph.input<float>("x", {100'000}), {bin}, {1}));
  const std::vector inputs = {ElementBits{0}, ElementBits(100'000, bits_for(DType::f32, 0.1))};
  Random random(4);
  const ElementBits expected = {bits_for(DType::f32, 100'000 * double{0.1F})};
  EXPECT_EQ(run_planned(graph, inputs), expected);
  EXPECT_EQ(run_planned(graph, inputs, &random), expected);
}

TEST(Scatter, OfNothingIsZeros) {
  Graph graph;
  const Value one = graph.input<int>("one", {1}, {.valid = Box{{0, 0}}});
  const Value y = graph.output(scatter_add(one, {graph.input<int>("at", {0})}, {3}));
  EXPECT_EQ(run_graph<int>(graph, {{1}, {}}), (std::vector{0, 0, 0}));
  EXPECT_TRUE(plan(graph).valid(y).is_all());
}

TEST(Scatter, RefusesWhatIsNoIndex) {
  Graph graph;
  const Value x = graph.input<float>("x", {4});
  const Value at = graph.input<int>("at", {5});
  constexpr ErrorCode invalid = ErrorCode::invalid_argument;
  EXPECT_TRUE(throws(invalid, {"\"x\"", "integers"}, [&] { scatter_add(x, {x}, {3}); }));
  EXPECT_TRUE(throws(invalid, {"3 inputs"}, [&] { scatter_add(at, {at}, {3, 3}); }));
  EXPECT_TRUE(throws(invalid, {"\"x\"", "\"at\""}, [&] { scatter_add(x, {at}, {3}); }));
  EXPECT_TRUE(throws(invalid, {"shape", "-3"}, [&] { scatter_add(at, {at}, {-3}); }));
  EXPECT_TRUE(throws(invalid, {"\"x\"", "range"}, [&] { histogram(x, 8); }));
  EXPECT_TRUE(throws(invalid, {"1 bin"}, [&] { histogram(at, 0); }));
  EXPECT_TRUE(throws(invalid, {"\"x\"", "from 1 to 1"}, [&] { histogram(x, 8, 1, 1); }));
}

TEST(Histogram, CountsIntegers) {
  Graph graph;
  graph.output(histogram(graph.input<int>("x", {2, 4}), 4));
  EXPECT_EQ((run_graph<std::int64_t, int>(graph, {{3, 0, -1, 3, 4, 1, 3, 0}})),
            (std::vector<std::int64_t>{2, 1, 0, 3}));
}

TEST(Histogram, OverARangeIncludesBothEndsAndDropsNaN) {
  Graph graph;
  graph.output(histogram(graph.input<float>("x", {9}), 4, -1, 1));
  EXPECT_EQ((run_graph<std::int64_t, float>(
                graph, {{-1.01F, -1, -0.5F, 0.49F, 0.5F, 1, 1.01F, NAN, INFINITY}})),
            (std::vector<std::int64_t>{1, 1, 1, 2}));
}

TEST(Histogram, NeverStoresItsIndices) {
  Graph graph;
  graph.output(histogram(graph.input<float>("x", {3072, 5120}), 256, 0, 1));
  const Plan planned = plan(graph, {.threads = 2});
  EXPECT_LT(planned.workspace_bytes(), 2 << 20) << planned;
  EXPECT_EQ(planned.steps()[0].threads, planned.threads());
}

}  // namespace
}  // namespace mullion::test
