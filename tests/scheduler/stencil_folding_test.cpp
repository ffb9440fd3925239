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
const std::vector<double> gauss3x3 = {0.0625, 0.125,  0.0625, 0.125, 0.25,
                                      0.125,  0.0625, 0.125,  0.0625};
const std::vector<double> sobel_x = {-0.3, 0, 0.3, -0.6, 0, 0.6, -0.3, 0, 0.3};
const std::vector<double> sobel_y = {-0.1, -0.2, -0.1, 0, 0, 0, 0.1, 0.2, 0.1};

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

Value filter3x3(const Value& x, const std::vector<double>& weights,
                const Border& border = Border::edge()) {
  return stencil(x, {3, 3}, weights, border, {.axes = {0, 1}});
}

// The factors keep a mix-up of the siblings from going unseen. With them, this is one stage.
Value weighed(const Value& a, const Value& b) { return a / 3 + b / 7; }

TEST(SiblingStencils, AGradientIsOnePass) {
  for (const Border& border : {Border::edge(), Border::wrap(), Border::constant(2)}) {
    const auto build = [&](auto a, auto) {
      return weighed(filter3x3(a, sobel_y, border), filter3x3(a, sobel_x, border));
    };
    EXPECT_EQ(folded_stages(build), 2);
    EXPECT_EQ(folded_stages(build, {9, 40, 3}), 2);
  }
}

TEST(SiblingStencils, MayHaveStridesAndDilations) {
  const auto build = [](const Value& a, const Value&) {
    const auto filter = [&](const std::vector<double>& weights) {
      return stencil(a, {3, 3}, weights, Border::reflect(),
                     {.strides = {2, 1}, .dilations = {2, 3}});
    };
    return weighed(filter(sobel_x), filter(sobel_y));
  };
  EXPECT_EQ(folded_stages(build), 2);
}

TEST(SiblingStencils, LocalMomentsAreOnePass) {
  for (const std::vector<double>& weights : {box3x3, gauss3x3}) {
    const auto sum = [&](const Value& x) { return filter3x3(x, weights); };
    const auto variance = [&](auto a, auto) { return weighed(sum(a * a), sum(a)); };
    const auto tensor = [&](auto a, auto b) {
      return weighed(weighed(sum(a * a), sum(b * b)), sum(b * a));
    };
    for (const Shape& shape : {Shape{21, 150}, Shape{9, 40, 3}}) {
      EXPECT_EQ(folded_stages(variance, shape), 2);
      EXPECT_EQ(folded_stages(tensor, shape), 2);
    }
  }
}

TEST(SiblingStencils, TheirOperandsMayLieDifferentlyInMemory) {
  const auto build = [](const Value& a, const Value& b) {
    const Value wide = slice(a, {{0, 21}, {0, 75}});
    const Value narrow = slice(reshape(b, {42, 75}), {{0, 21}, {0, 75}});
    const auto sum = [](const Value& x) { return filter3x3(x, box3x3); };
    return weighed(weighed(sum(wide * wide), sum(narrow * narrow)), sum(wide * narrow));
  };
  EXPECT_EQ(folded_stages(build), 3);  // One is the reshape.
}

TEST(SiblingStencils, DifferInNothingButTheirRoles) {
  const std::vector<double> other_gauss = {0.5, 1, 0.5, 1.5, 3, 1.5, 0.5, 1, 0.5};
  EXPECT_EQ(folded_stages([&](auto a, auto) {
              return weighed(filter3x3(a * a, gauss3x3), filter3x3(a, other_gauss));
            }),
            3);
  EXPECT_EQ(folded_stages([](auto a, auto b) {
              return weighed(filter3x3(a, sobel_x), filter3x3(b, sobel_y));
            }),
            3);
  for (const Border& border : {Border::wrap(), Border::constant(3)}) {
    EXPECT_EQ(folded_stages([&](auto a, auto) {
                return weighed(filter3x3(a, sobel_x, Border::constant(2)),
                               filter3x3(a, sobel_y, border));
              }),
              3);
  }
  EXPECT_EQ(folded_stages([](auto a, auto) {
              return weighed(filter3x3(a * a, box3x3), filter3x3(a, box3x3) + 1);
            }),
            3);
}

TEST(SiblingStencils, ThoseOfASecondDerivativeWaitForTheFirst) {
  const auto build = [](const Value& a, const Value&) {
    const Value along = filter3x3(a, sobel_x);
    return weighed(filter3x3(along, sobel_y), filter3x3(along, sobel_x));
  };
  EXPECT_EQ(folded_stages(build), 3);
}

}  // namespace
}  // namespace mullion::test
