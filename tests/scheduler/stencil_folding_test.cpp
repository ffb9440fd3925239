#include <gtest/gtest.h>

#include <cstring>
#include <functional>
#include <vector>

#include "mullion/mullion.h"
#include "tests/support/random.h"
#include "tests/support/run.h"

namespace mullion::test {
namespace {

const std::vector<double> binomial5 = {0.0625, 0.25, 0.375, 0.25, 0.0625};
const std::vector<double> box3x3(9, 1);

// Checks that folding changes no bit under several tilings, and returns how many stages are left.
std::size_t folded_stages(const std::function<Value(const Value&, const Value&)>& build,
                          const Shape& shape = {21, 150}) {
  Graph graph;
  const Value a = graph.input<float>("a", shape);
  const Value b = graph.input<float>("b", shape);
  graph.output("y", build(a, b));
  Random random(1);
  std::vector<std::vector<float>> inputs(2, std::vector<float>(volume(shape)));
  for (std::vector<float>& input : inputs) {
    for (float& value : input) value = static_cast<float>(random.between(-9999, 9999)) / 777;
  }
  const auto expected = run_graph<float>(graph, inputs, {.schedule = {Strategy::stepwise}});
  for (const Shape& tile : {Shape{}, Shape{1, 1}, Shape{5, 70}, Shape{8, 3}}) {
    const auto found = run_graph<float>(graph, inputs, {.schedule = {Strategy::fused, tile}});
    EXPECT_EQ(std::memcmp(found.data(), expected.data(), found.size() * sizeof(float)), 0) << tile;
  }
  std::size_t stages = 0;
  for (const StepPlan& step : plan(graph, {.schedule = {Strategy::fused}}).steps()) {
    stages += step.stages.size();
  }
  return stages;
}

Value across_then_down(const Value& x, const std::vector<double>& line, const Border& across,
                       const Border& down) {
  const Shape size = {std::ssize(line)};
  return stencil(stencil(x, size, line, across, {.axes = {1}}), size, line, down, {.axes = {0}});
}

TEST(StencilFolding, AProductIsMultipliedAsItIsLoaded) {
  for (const Border& border : {Border::edge(), Border::wrap(), Border::constant()}) {
    EXPECT_EQ(folded_stages([&](auto a, auto b) {
                return stencil(a * b, {3, 3}, box3x3, border);
              }),
              1);
    EXPECT_EQ(folded_stages([&](auto a, auto) {
                return stencil(a * a, {3, 3}, box3x3, border);
              }),
              1);
  }
}

TEST(StencilFolding, FactorsMayLieDifferentlyInMemory) {
  const auto build = [](const Value& a, const Value& b) {
    return stencil(-a * b, {3, 3}, box3x3, Border::reflect(), {.axes = {0, 1}});
  };
  EXPECT_EQ(folded_stages(build), 2);
  EXPECT_EQ(folded_stages(build, {9, 40, 3}), 2);
}

TEST(StencilFolding, AProductStaysUnderAConstantBorderOrWithASecondReader) {
  EXPECT_EQ(folded_stages([](auto a, auto b) {
              return stencil(a * b, {3, 3}, box3x3, Border::constant(3));
            }),
            2);
  EXPECT_EQ(folded_stages([](auto a, auto b) {
              const Value product = a * b;
              return stencil(product, {3, 3}, box3x3, Border::edge()) * product;
            }),
            3);
}

TEST(StencilFolding, TwoLinesAreOnePass) {
  for (const std::vector<double>& line : {binomial5, {1, 2, 1}, {0.3, 0.5, 0.7}}) {
    for (const Border& across : {Border::reflect(), Border::constant(2)}) {
      const auto build = [&](auto a, auto) {
        return across_then_down(a, line, across, Border::wrap());
      };
      EXPECT_EQ(folded_stages(build), 1);
      EXPECT_EQ(folded_stages(build, {9, 40, 3}), 1);
    }
  }
  EXPECT_EQ(folded_stages([](auto a, auto b) {
              return across_then_down(a * b, binomial5, Border::edge(), Border::edge());
            }),
            1);
}

TEST(StencilFolding, TwoLinesStayApartUnderConstantRows) {
  EXPECT_EQ(folded_stages([](auto a, auto) {
              return across_then_down(a, {1, 2, 1}, Border::edge(), Border::constant(2));
            }),
            2);
}

TEST(StencilFolding, ArithmeticWithScalarsAndTheInputFinishesTheSum) {
  const auto blur = [](const Value& x) {
    return across_then_down(x, binomial5, Border::reflect(), Border::reflect());
  };
  const auto corner_sum = [](const Value& x) {
    return stencil(x, {3, 3}, box3x3, Border::constant(2),
                   {.axes = {0, 1}, .anchor = {0, 2}, .dilations = {1, 2}});
  };
  EXPECT_EQ(folded_stages([&](auto a, auto) { return a + (a - blur(a)) * 1.7; }), 1);
  EXPECT_EQ(folded_stages([&](auto a, auto) { return a - (blur(a) + a) * 0.3; }), 1);
  EXPECT_EQ(folded_stages([&](auto a, auto) { return a - (blur(a) - a) * 0.3; }), 1);
  EXPECT_EQ(folded_stages([&](auto a, auto) { return (a - blur(a) + 2) + a; }), 1);
  EXPECT_EQ(folded_stages([&](auto a, auto) { return 0.3 - (corner_sum(a) - a - 0.1) + 7; }), 1);
  EXPECT_EQ(folded_stages([&](auto a, auto) { return corner_sum(a) + a; }, {9, 40, 3}), 1);
  EXPECT_EQ(folded_stages([&](auto a, auto) { return (blur(a) - blur(a) * 1) * -1 * 0; }), 3);
  EXPECT_EQ(folded_stages([&](auto a, auto) { return blur(a) * 0 * -1 - 0; }), 1);
}

TEST(StencilFolding, OtherArithmeticStaysAStageOfItsOwn) {
  const auto sum = [](const Value& x) { return stencil(x, {3, 3}, box3x3, Border::edge()); };
  EXPECT_EQ(folded_stages([&](auto a, auto b) { return sum(a) + b; }), 2);
  EXPECT_EQ(folded_stages([&](auto a, auto) { return sum(a) * a; }), 2);
  EXPECT_EQ(folded_stages([&](auto a, auto) { return sum(a) / 9; }), 2);
}

}  // namespace
}  // namespace mullion::test
