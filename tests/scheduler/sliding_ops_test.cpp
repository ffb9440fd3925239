// Sliding ops where their borders or their types take a whole plan.
#include <gtest/gtest.h>

#include "tests/support/errors.h"
#include "tests/support/run.h"

namespace mullion::test {
namespace {

using Numbers = std::vector<int>;

Numbers shifted(const Index& offsets, const Border& border, const Axes& axes = {}) {
  Graph graph;
  graph.output("y", shift(graph.input<int>("x", {2, 3}), offsets, border, axes));
  return run_graph<int>(graph, {{1, 2, 3, 4, 5, 6}});
}

TEST(Shift, MovesElementsAsRollDoesAndTakesTheRestFromTheBorder) {
  EXPECT_EQ(shifted({1}, Border::wrap()), (Numbers{3, 1, 2, 6, 4, 5}));
  EXPECT_EQ(shifted({-1}, Border::edge()), (Numbers{2, 3, 3, 5, 6, 6}));
  EXPECT_EQ(shifted({1, -2}, Border::constant(9)), (Numbers{9, 9, 9, 3, 9, 9}));
  EXPECT_EQ(shifted({7}, Border::reflect(), {0}), (Numbers{4, 5, 6, 1, 2, 3}));
}

TEST(Shift, IsNotValidWhereAnUndefinedBorderComesIn) {
  Graph graph;
  graph.output("y", shift(graph.input<bool>("x", {8}), {3}, Border::undefined()));
  EXPECT_EQ(plan(graph).tensor("y").valid.boxes(), (std::vector<Box>{Box{{3, 8}}}));
  EXPECT_TRUE(throws(ErrorCode::invalid_argument, {"shift", "axes"}, [&] {
    shift(graph.value("x"), {1, 1}, Border::edge());
  }));
}

TEST(MeanPool, OfHugeValuesDoesNotOverflow) {
  for (const std::int64_t size : {2, 5, 40}) {
    Graph graph;
    graph.output(
        "y", pool(graph.input<float>("x", {3, 3}), Reduction::mean, {size, size}, Border::edge()));
    EXPECT_EQ(run_graph<float>(graph, {std::vector(9, 0x1.8p127F)}), std::vector(9, 0x1.8p127F));
  }
}

// 2048 + 1 is no f16, so rounding each partial sum would lose both ones.
TEST(Halves, AreSummedInF32AndRoundedOnce) {
  const auto first_of = [](const auto& op) {
    Graph graph;
    graph.output("y", cast(op(cast(graph.input<float>("x", {3}), DType::f16)), DType::f32));
    return run_graph<float>(graph, {{2048, 1, 1}})[0];
  };
  EXPECT_EQ(first_of([](const Value& x) { return reduce(x, Reduction::sum, {0}); }), 2050);
  EXPECT_EQ(first_of([](const Value& x) {
              return stencil(x, {3}, {1, 1, 1}, Border::wrap());
            }),
            2050);
  EXPECT_EQ(first_of([](const Value& x) { return pool(x, Reduction::mean, {3}, Border::wrap()); }),
            683.5);
  EXPECT_EQ(first_of([](const Value& x) { return x + 1 + 1; }), 2048);
}

TEST(Halves, LeaveNoCastBehindWhenTheirOpIsRefused) {
  Graph graph;
  const Value x = graph.input<bf16>("x", {3});
  EXPECT_TRUE(throws(ErrorCode::invalid_argument, {"strides"},
                     [&] { pool(x, Reduction::max, {2}, Border::edge(), {.strides = {0}}); }));
  EXPECT_TRUE(throws(ErrorCode::invalid_argument, {"twice"}, [&] {
    apply_op("reduce", {x}, {{"kind", "sum"}, {"axes", Attribute::List{0}}}, {"x"});
  }));
  EXPECT_EQ(graph.values().size(), 1);
}

}  // namespace
}  // namespace mullion::test
