#include "mullion/scheduler/discover.h"

#include <gtest/gtest.h>

#include <algorithm>

#include "mullion/mullion.h"
#include "tests/support/errors.h"

namespace mullion::test {
namespace {

const AccessWindow generous = relative({{-6, 6}, {-6, 6}});

// The window of a kernel whose result at each element is `value(in, y, x)`.
template <class T = float, class Function>
std::optional<AccessWindow> window_of(const AccessWindow& bound, Function value,
                                      const KernelOptions& options = {}) {
  const auto loops = [value](View<T> out, View<const T> in) {
    for (const std::int64_t y : out.box()[0]) {
      for (const std::int64_t x : out.box()[1]) out(y, x) = value(in, y, x);
    }
  };
  return discover_window(
      apply<T>("k", reads(Graph().input<T>("x", {40, 50}), bound), loops, options));
}

TEST(Discovery, FindsEveryWindowWithinItsBound) {
  for (int first = -6; first <= 6; first += 3) {
    for (int last = first; last <= 6; last += 2) {
      const auto ends = [=](auto& in, auto y, auto x) {
        return in(y + first, x) + 2 * in(y + last, x - 1);
      };
      EXPECT_EQ(window_of(generous, ends), relative({{first, last}, {-1, 0}}));
    }
  }
}

TEST(Discovery, SeesThroughMinimaAndMaximaOfBytes) {
  const auto opening = [](auto& in, auto y, auto x) {
    return std::max(std::min(in(y - 2, x), in(y, x)), in(y, x + 3));
  };
  EXPECT_EQ(window_of<std::uint8_t>(generous, opening), relative({{-2, 0}, {0, 3}}));
}

TEST(Discovery, JoinsWhatAllPhasesOfAFixedTileRead) {
  const auto bayer = [](auto& in, auto y, auto x) { return in(y, x % 16 == 5 ? x + 4 : x - 1); };
  EXPECT_EQ(window_of(generous, bayer, {.step = {16, 16}, .max_tile = {16, 16}}),
            relative({{0, 0}, {-1, 4}}));
}

TEST(Discovery, KeepsTheScaleOfItsBound) {
  const AccessWindow bound = {{.scale = 2, .offset = -4, .size = 9},
                              {.offset = -6, .divisor = 3, .size = 5}};
  const auto resample = [](auto& in, auto y, auto x) {
    return in(2 * y - 1, x / 3) + in(2 * y + 1, x / 3 + 1);
  };
  EXPECT_EQ(window_of(bound, resample),
            (AccessWindow{{.scale = 2, .offset = -1, .size = 3}, {.divisor = 3, .size = 2}}));
}

TEST(Discovery, NarrowsAWholeAxisToAStaticWindow) {
  const auto header = [](auto& in, auto, auto) { return in(1, 0) + in(3, 49); };
  EXPECT_EQ(window_of(whole(2), header),
            (AccessWindow{AxisWindow::fixed({1, 4}), AxisWindow::whole()}));
}

TEST(Discovery, TellsInputsApartAndGivesNothingForAnUnusedOne) {
  Graph graph;
  const Operand line = reads(graph.input<float>("line", {30}), relative({{-3, 3}}));
  const Value result = apply<float>(
      "k", line, line, graph.input<float>("gain", {}),
      [](View<float> out, View<const float>, View<const float> in, View<const float> gain) {
        for (const std::int64_t i : out.box()[0]) out(i) = gain() * in(i + 2);
      });
  EXPECT_EQ(discover_window(result, 0), std::nullopt);
  EXPECT_EQ(discover_window(result, 1), relative({{2, 2}}));
  EXPECT_EQ(discover_window(result, 2), AccessWindow{});
  EXPECT_TRUE(throws(ErrorCode::out_of_range, {"input 3"}, [&] { discover_window(result, 3); }));
}

TEST(Discovery, FindsThatABuiltInStencilSkipsItsZeros) {
  const Value x = Graph().input<float>("x", {20, 20});
  const Value y = stencil(x, {3, 3}, {0, 0, 0, 1, 2, 0, 0, 1, 0}, Border::edge());
  EXPECT_EQ(discover_window(y), relative({{0, 1}, {-1, 0}}));
}

TEST(Discovery, SaysWhenTheBoundIsTooSmall) {
  EXPECT_TRUE(throws(ErrorCode::kernel_fault, {"axis 1", "reads i + [-6, 9)"}, [] {
    window_of(generous, [](auto& in, auto y, auto x) { return in(y, x + 8); });
  }));
}

TEST(Discovery, RefusesATensorThatNoKernelComputes) {
  const Value x = Graph().input<float>("x", {4});
  EXPECT_TRUE(throws(ErrorCode::invalid_argument, {"\"x\""}, [&] { discover_window(x); }));
  EXPECT_TRUE(
      throws(ErrorCode::invalid_argument, {"no kernel"}, [&] { discover_window(roll(x, {1})); }));
}

}  // namespace
}  // namespace mullion::test
