// The short ways to write a kernel.
#include <gtest/gtest.h>

#include "tests/support/errors.h"
#include "tests/support/run.h"

namespace mullion::test {
namespace {

TEST(Apply, GivesSeveralOutputsOfTheirOwnTypes) {
  Graph graph;
  const Value x = graph.input<int>("x", {5});
  const auto [half, odd] =
      apply<float, bool>("divide", x, [](View<float> halves, View<bool> odds, View<const int> in) {
        for (const std::int64_t i : in.box()[0]) {
          halves(i) = static_cast<float>(in(i)) / 2;
          odds(i) = in(i) % 2 == 1;
        }
      });
  graph.output(half + 10 * cast(odd, DType::f32));
  EXPECT_EQ((run_graph<float, int>(graph, {ramp<int>({5})})),
            (std::vector<float>{0, 10.5, 1, 11.5, 2}));
}

TEST(Apply, DividesTheShapeByTheWindowsScale) {
  Graph graph;
  const Operand pairs = reads(graph.input<int>("x", {2, 3}), blocks({2}), Border::constant(100));
  graph.output(apply<int>("pairs", {pairs}, [](const View<int>& out, const View<const int>& in) {
    for (const std::int64_t y : out.box()[0]) {
      for (const std::int64_t x : out.box()[1]) out(y, x) = in(y, 2 * x) + in(y, 2 * x + 1);
    }
  }));
  EXPECT_EQ(graph.outputs()[0].shape(), (Shape{2, 2}));
  EXPECT_EQ(run_graph<int>(graph, {ramp<int>({2, 3})}), (std::vector{1, 102, 7, 105}));
}

TEST(Apply, PassesTheCallForStateAndScratch) {
  Graph graph;
  const auto report = [](View<int> out, View<const int>, const Call& call) {
    for (const std::int64_t i : call.tile[0]) {
      out(i) = call.scratch.size() >= 40 ? *static_cast<int*>(call.state) : 0;
    }
  };
  graph.output(
      apply<int>("report", graph.input<int>("x", {2}), report,
                 {.scratch_bytes = 40, .make_state = [] { return std::make_shared<int>(7); }}));
  EXPECT_EQ(run_graph<int>(graph, {{0, 0}}), (std::vector{7, 7}));
}

TEST(Apply, RefusesInputsThatTheFunctionDoesNotTake) {
  const Value x = Graph().input<int>("x", {2});
  const auto of_float = [](View<float>, View<const float>) {};
  constexpr auto code = ErrorCode::invalid_argument;
  EXPECT_TRUE(throws(code, {"k: ", "takes f32", "\"x\" (i32[2])"},
                     [&] { apply<float>("k", x, of_float); }));
  EXPECT_TRUE(
      throws(code, {"takes 1 inputs", "given 2"}, [&] { apply<float>("k", x, x, of_float); }));
  EXPECT_TRUE(throws(code, {"takes 1 inputs"},
                     [&] { elementwise<int>("k", x, x, [](int a) { return a; }); }));
}

TEST(OnViews, ServesAKernelOfAnyShape) {
  Graph graph;
  const Kernel repeat = {.name = "repeat",
                         .reads = {Read{}},
                         .writes = {{DType::i32, {6}, blocks({2})}},
                         .run = on_views([](View<const int> in, View<int> out) {
                           for (const std::int64_t i : out.box()[0]) out(i) = in(i / 2);
                         })};
  graph.output(apply(repeat, {graph.input<int>("x", {3})})[0]);
  EXPECT_EQ(run_graph<int>(graph, {{4, 5, 6}}, {.schedule = {.tile = {2}}}),
            (std::vector{4, 4, 5, 5, 6, 6}));
}

TEST(Elementwise, BroadcastsItsInputsUnderAnyTiling) {
  Graph graph;
  const Value a = graph.input<int>("a", {4, 1, 3});
  const Value b = graph.input<int>("b", {5, 1});
  const Value c = graph.input<int>("c", {4, 5, 3});
  const Value d = graph.input<int>("d", {});
  graph.output(elementwise<double>("mix", {a, b, c, d}, [](int p, int q, int r, int s) {
    return 1e4 * p + 1e3 * q + r + 0.5 * s;
  }));
  std::vector<double> expected(60);
  for (int k = 0; k < 60; ++k) {
    const int whole = 10000 * (k / 15 * 3 + k % 3) + 1000 * (k / 3 % 5) + k;
    expected[k] = whole + 0.5;
  }
  for (const Shape& tile : {Shape{4, 5, 3}, Shape{3, 2, 2}, Shape{2, 5, 1}, Shape{4, 1, 1}}) {
    EXPECT_EQ(
        (run_graph<double, int>(graph, {ramp<int>({12}), ramp<int>({5}), ramp<int>({60}), {1}},
                                {.schedule = {.tile = tile}})),
        expected);
  }
}

TEST(Elementwise, RefusesShapesThatDoNotBroadcast) {
  Graph graph;
  const Value a = graph.input<int>("a", {2, 3});
  const Value b = graph.input<int>("b", {4});
  EXPECT_TRUE(throws(ErrorCode::invalid_argument, {"\"b\"", "broadcast"},
                     [&] { elementwise<int>("k", a, b, [](int p, int q) { return p + q; }); }));
}

}  // namespace
}  // namespace mullion::test
