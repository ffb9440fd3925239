#include "mullion/scheduler/parts.h"

#include <gtest/gtest.h>

#include <algorithm>

#include "tests/scheduler/float_run.h"
#include "tests/support/errors.h"

namespace mullion::test {
namespace {

Value summed_3x3(const Value& x, const Border& border) {
  return stencil(x, {3, 3}, std::vector<double>(9, 1), border);
}

Plan two_sums(const Shape& shape, const Border& border) {
  Graph graph;
  graph.output("y", summed_3x3(summed_3x3(graph.input("x", DType::f32, shape), border), border));
  return plan(graph);
}

std::vector<Box> sorted(std::vector<Box> boxes) {
  std::sort(boxes.begin(), boxes.end(), [](const Box& a, const Box& b) {
    return std::pair(a[0].lo, a[1].lo) < std::pair(b[0].lo, b[1].lo);
  });
  return boxes;
}

TEST(Parts, RequireABoxAndItsHalo) {
  const Plan chain = two_sums({100000, 100000}, Border::reflect());
  EXPECT_EQ(chain.required({{"y", {{500, 600}, {0, 40}}}}).at("x"),
            (std::vector<Box>{{{498, 602}, {0, 42}}}));
  EXPECT_TRUE(chain.required({}).at("x").empty());
}

TEST(Parts, RequireFourCornersUnderAPeriodicBorder) {
  const std::vector<Box> corners = {{{0, 12}, {0, 22}},
                                    {{0, 12}, {998, 1000}},
                                    {{998, 1000}, {0, 22}},
                                    {{998, 1000}, {998, 1000}}};
  const Plan chain = two_sums({1000, 1000}, Border::wrap());
  EXPECT_EQ(sorted(chain.required({{"y", {{0, 10}, {0, 20}}}}).at("x")), corners);
}

TEST(Parts, RequireBothEndsOfWhatIsRolled) {
  Graph graph;
  const Value x = graph.input("x", DType::f32, {64, 64});
  graph.output("y", roll(reduce(broadcast(x, {9, 64, 64}), Reduction::max, {0}), {3, 0}));
  EXPECT_EQ(sorted(plan(graph).required({{"y", {{0, 10}, {0, 64}}}}).at("x")),
            (std::vector<Box>{{{0, 7}, {0, 64}}, {{61, 64}, {0, 64}}}));
}

TEST(Parts, PanOverATensorThatNoMemoryHolds) {
  PartExecutor executor(two_sums({1000000, 1000000}, Border::constant()));
  const Floats ones(12 * 12, 1);
  Floats result(8 * 8);
  const auto corner_at = [&](std::int64_t at, std::int64_t from) {
    executor.run({View<const float>(ones.data(), {12, 12}).placed_at({from, from})},
                 {View<float>(result.data(), {8, 8}).placed_at({at, at})});
    return result[0];
  };
  EXPECT_EQ(corner_at(777000, 776998), 81);
  EXPECT_EQ(corner_at(0, 0), 4 + 6 + 6 + 9);
}

TEST(Parts, NameBothBoxesWhenOneIsLacking) {
  PartExecutor executor(two_sums({100, 100}, Border::edge()));
  Floats x(12 * 12);
  Floats y(8 * 8, 5);
  const View<float> in(x.data(), {12, 12});
  const View<float> out = View<float>(y.data(), {8, 8}).placed_at({20, 20});
  EXPECT_TRUE(
      throws(ErrorCode::bad_binding, {"\"x\"", "[19, 31) x [18, 30)", "[18, 30) x [18, 30)"}, [&] {
        executor.run({in.placed_at({19, 18})}, {out});
      }));
  EXPECT_TRUE(
      throws(ErrorCode::bad_binding, {"\"x\"", "missing"}, [&] { executor.run({}, {out}); }));
  EXPECT_EQ(y, Floats(8 * 8, 5));
}

TEST(Parts, RefuseBindingsThatMakeNoSense) {
  const Plan chain = two_sums({10, 10}, Border::edge());
  PartExecutor executor(chain);
  Floats x(100);
  Floats y(100);
  const View<float> in(x.data(), {10, 10});
  const View<float> out(y.data(), {10, 10});
  const auto refused = [&](ErrorCode code, std::string_view word,
                           const std::vector<Binding>& outputs) {
    return throws(code, {word}, [&] { executor.run({in}, outputs); });
  };
  EXPECT_TRUE(refused(ErrorCode::out_of_range, "axis 1", {out.placed_at({0, 1})}));
  EXPECT_TRUE(refused(ErrorCode::bad_binding, "overlaps", {in}));
  EXPECT_TRUE(refused(ErrorCode::bad_binding, "read-only", {out.read_only()}));
  EXPECT_TRUE(refused(ErrorCode::bad_binding, "\"z\"", {{"z", out}}));
  EXPECT_TRUE(refused(ErrorCode::bad_binding, "axes", {View<float>(y.data(), {100})}));
  EXPECT_TRUE(refused(ErrorCode::bad_binding, "i32", {AnyView(y.data(), DType::i32, {10, 10})}));
  EXPECT_TRUE(throws(ErrorCode::out_of_range, {"\"y\"", "axis 0"}, [&] {
    chain.required({{"y", {{5, 11}, {0, 1}}}});
  }));
}

}  // namespace
}  // namespace mullion::test
