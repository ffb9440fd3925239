// The ops that take a tensor of any shape to a size.
#include "mullion/kernels/sizing.h"

#include <gtest/gtest.h>

#include <limits>

#include "tests/kernels/refusals.h"
#include "tests/support/run.h"

namespace mullion::test {
namespace {

using Floats = std::vector<float>;
constexpr Interpolation linear = Interpolation::linear;

// What `op` makes of 0, 1, 2, ... in this shape.
template <class Op>
Floats of_ramp(const Shape& shape, const Op& op) {
  Graph graph;
  graph.output("y", op(graph.input<float>("x", shape)));
  return run_graph<float>(graph, {ramp<float>(shape)});
}

Value any_of_shape(Graph& graph, const Shape& shape) {
  return graph.input<std::uint8_t>("x" + std::to_string(graph.inputs().size()), shape);
}

TEST(Sizing, AScaleRoundsDownExactlyButKeepsAnElement) {
  Graph graph;
  const auto scaled = [&](std::int64_t extent, double scale) {
    return rescale(any_of_shape(graph, {extent}), {scale}, linear).shape()[0];
  };
  EXPECT_EQ(scaled(427, 0.5), 213);
  EXPECT_EQ(scaled(100, 0.29), 29);  // In doubles, the product is 28.999...
  EXPECT_EQ(scaled(9, 1.0 / 3), 3);
  EXPECT_EQ(scaled(3, 2.5), 7);
  EXPECT_EQ(scaled(3, 0.01), 1);
  EXPECT_EQ(scaled(0, 2), 0);
}

TEST(Sizing, PositionsFollowTheScaleAndNotTheSize) {
  EXPECT_EQ(of_ramp({5}, [](const Value& x) { return rescale(x, {0.5}, linear); }),
            (Floats{0.5, 2.5}));
  EXPECT_EQ(of_ramp({3, 2}, [](const Value& x) { return rescale(x, {0.1}, linear, {{0}}); }),
            (Floats{4, 5}));
}

TEST(Sizing, FittingKeepsTheProportions) {
  Graph graph;
  const ResizeOptions image = {.axes = {0, 1}};
  const auto expect = [&](const Shape& shape, const Shape& inside, const Shape& covering) {
    const Value x = any_of_shape(graph, shape);
    EXPECT_EQ(resize_inside(x, {100, 200}, linear, image).shape(), inside);
    EXPECT_EQ(resize_to_cover(x, {100, 200}, linear, image).shape(), covering);
  };
  expect({427, 640, 3}, {100, 150, 3}, {133, 200, 3});
  expect({10, 80, 3}, {25, 200, 3}, {100, 800, 3});
  expect({5, 10, 1}, {100, 200, 1}, {100, 200, 1});
  expect({1, 1000, 1}, {1, 200, 1}, {100, 100'000, 1});
  EXPECT_EQ(of_ramp({5, 7},
                    [](const Value& x) {
                      return resize_inside(x, {3, 9}, linear);
                    }),
            of_ramp({5, 7}, [](const Value& x) {
              return resize(x, {3, 4}, linear);
            }));
}

TEST(Sizing, CropOrPadKeepsTheCentre) {
  const auto to_size = [](std::int64_t size, const Border& border) {
    return of_ramp({5}, [&](const Value& x) { return crop_or_pad(x, {size}, border); });
  };
  EXPECT_EQ(to_size(3, Border::constant()), (Floats{1, 2, 3}));
  EXPECT_EQ(to_size(2, Border::constant()), (Floats{1, 2}));
  EXPECT_EQ(to_size(0, Border::edge()), Floats{});
  EXPECT_EQ(to_size(8, Border::constant(9)), (Floats{9, 0, 1, 2, 3, 4, 9, 9}));
  EXPECT_EQ(to_size(7, Border::reflect()), (Floats{1, 0, 1, 2, 3, 4, 3}));
  EXPECT_EQ(of_ramp({3, 2},
                    [](const Value& x) {
                      return crop_or_pad(x, {4, 1}, Border::edge(), {1, 0});
                    }),
            (Floats{2, 2, 3, 3}));
}

TEST(Sizing, RefusesWhatHasNoSize) {
  Graph graph;
  const Value x = any_of_shape(graph, {4, 6});
  for (const double scale : {0.0, -1.0, std::numeric_limits<double>::quiet_NaN()}) {
    EXPECT_REFUSED(rescale(x, {scale}, linear), "scales", "above 0");
  }
  EXPECT_PAST_LIMIT(rescale(x, {4e18}, linear), "overflow");
  EXPECT_REFUSED(apply_op("resize", {x}, {{"mode", "linear"}}), "\"sizes\" or \"scales\"");
  EXPECT_REFUSED(resize_inside(x, {2, 0}, linear), "fit", "1 or more");
  EXPECT_REFUSED(resize_inside(x, {2}, linear, {.scales = {0.3}}), "fit", "scales");
  EXPECT_PAST_LIMIT(resize_to_cover(x, {std::numeric_limits<std::int64_t>::max(), 1}, linear));
  EXPECT_REFUSED(crop_or_pad(x, {-1}), "sizes");
  EXPECT_REFUSED(crop_or_pad(x, {1, 1, 1}), "crop_or_pad");
}

}  // namespace
}  // namespace mullion::test
