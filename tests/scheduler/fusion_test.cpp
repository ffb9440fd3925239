// Which ops run tile by tile together, and that doing so changes no result.
#include <gtest/gtest.h>

#include <atomic>
#include <sstream>

#include "tests/scheduler/float_run.h"
#include "tests/support/errors.h"

namespace mullion::test {
namespace {

constexpr Caches usual_caches{32 << 10, 512 << 10, 32 << 20};

Value largest_of_nine(const Value& x, const Border& border = Border::reflect()) {
  return pool(x, Reduction::max, {3, 3}, border);
}

Value skewed_sum(const Value& x, const Border& border = Border::reflect()) {
  return stencil(x, {3, 3}, {1, 0, -2, 0, 1, 0, 3, -1, 0}, border);
}

// Copies its input, and counts the elements.
Value counted(const Value& x, std::atomic<std::int64_t>& count, const KernelOptions& options = {}) {
  return apply<float>(
      "counted", x,
      [&count](View<float> out, View<const float> in) {
        count += volume(out.box());
        copy(out, in);
      },
      options);
}

PlanOptions by_hand(const Shape& tile, bool slide) {
  PlanOptions options = dense(Strategy::fused);
  options.schedule.groups = {{.tensor = "y", .tile = tile, .slide = slide, .threads = 1}};
  return options;
}

Plan automatic_plan(const Graph& graph) {
  return plan(graph, {.threads = 4, .caches = usual_caches, .layout = Layout::dense});
}

void expect_one_step_for_any_tile(const Graph& graph) {
  for (const Shape& tile : {Shape{1, 1}, Shape{2, 7}, Shape{5, 100}, Shape{100, 4}}) {
    for (const bool slide : {false, true}) {
      const Plan planned = agreeing_plan(graph, by_hand(tile, slide));
      EXPECT_EQ(planned.steps().size(), 1u) << planned;
      EXPECT_TRUE(planned.buffers().empty());
    }
  }
}

TEST(Fusion, ADiamondWithEveryBorderIsOneStep) {
  for (const Border& border :
       {Border::constant(3), Border::edge(), Border::reflect(), Border::symmetric()}) {
    Graph graph;
    const Value a = skewed_sum(graph.input<float>("x", {23, 31}), Border::wrap());
    graph.output("y",
                 skewed_sum(largest_of_nine(a, border), border) - skewed_sum(a, Border::edge()));
    expect_one_step_for_any_tile(graph);
  }
}

TEST(Fusion, StridesResizesAndMovesStayInTheGroup) {
  Graph graph;
  const Value small = pool(graph.input<float>("x", {40, 50}), Reduction::max, {3, 3},
                           Border::edge(), {.strides = {2, 2}});
  const Value large = resize(small, {33, 41}, Interpolation::linear);
  const Value moved = pad(slice(large, {{{}, {}, -1}, {1, 40}}), {{2, 1}, {0, 3}});
  graph.output("y", transpose(skewed_sum(moved), {1, 0}));
  expect_one_step_for_any_tile(graph);
}

TEST(Fusion, SeveralOutputsShareAStep) {
  Graph graph;
  const Value a = graph.output("a", skewed_sum(graph.input<float>("x", {19, 22})));
  graph.output("b", a * 2);
  graph.output("y", largest_of_nine(a));
  expect_one_step_for_any_tile(graph);
}

TEST(Fusion, AKernelMayReadOneTensorWithTwoBorders) {
  Graph graph;
  const Value a = graph.input<float>("x", {4, 6}) + 1;
  graph.output("y", apply<float>("both", reads(a, relative({{-1, 0}}), Border::constant(500)),
                                 reads(a, relative({{-1, 0}}), Border::edge()),
                                 [](View<float> out, View<const float> p, View<const float> q) {
                                   for (const std::int64_t y : out.box()[0]) {
                                     for (const std::int64_t x : out.box()[1]) {
                                       out(y, x) = p(y, x - 1) - q(y, x - 1);
                                     }
                                   }
                                 }));
  expect_one_step_for_any_tile(graph);
  EXPECT_EQ(outputs_of(plan(graph, dense(Strategy::fused)))[0][0], 500 - (some_floats({1})[0] + 1));
}

TEST(Fusion, HalosAreRecomputedOrKept) {
  std::atomic<std::int64_t> count = 0;
  Graph graph;
  graph.output("y", skewed_sum(counted(graph.input<float>("x", {40, 8}), count)));
  outputs_of(plan(graph, by_hand({4, 8}, false)));
  EXPECT_EQ(count.exchange(0), (40 + 2 * 9) * 8);
  outputs_of(plan(graph, by_hand({4, 8}, true)));
  EXPECT_EQ(count, 40 * 8);
}

TEST(Fusion, ASerialKernelComputesEachElementOnce) {
  std::atomic<std::int64_t> count = 0;
  Graph graph;
  graph.output("y", skewed_sum(counted(graph.input<float>("x", {40, 8}), count, {.serial = true})));
  outputs_of(plan(graph, by_hand({4, 4}, false)));
  EXPECT_EQ(count, 40 * 8);
}

TEST(Fusion, ARunOfElementwiseOpsIsOneCallWithNoMemory) {
  Graph graph;
  const Value x = graph.input<float>("x", {50, 300});
  graph.output("y", cast(cast((x * 2).named("twice") + x, DType::i32), DType::f32) - 1);
  const Plan planned = agreeing_plan(graph, dense(Strategy::fused));
  ASSERT_EQ(planned.steps().size(), 1u);
  EXPECT_EQ(planned.steps()[0].stages.size(), 1u);
  EXPECT_EQ(planned.tensor("twice").storage, Storage::none);
}

TEST(Fusion, ATranspositionOfPixelsTakesNoCopy) {
  Graph graph;
  const Value pixels = cast(graph.input<float>("x", {6, 41, 3}), DType::u8);
  Floats means = {10, 20, 30};
  const Value centred =
      cast(pixels, DType::f32) - graph.constant("m", View<float>(means.data(), {3}));
  const Value picked = slice(centred * graph.input<float>("gain", {41, 1}), {{1, 41, 2}, {}});
  graph.output("y", reshape(transpose(picked, {2, 0, 1}), {1, 3, 6, 20}));
  EXPECT_EQ(agreeing_plan(graph, dense(Strategy::fused)).bytes_copied(), 0);
  agreeing_plan(graph, dense(Strategy::fused, {2, 3}));
}

TEST(Fusion, TilesInsideAConstantPadAreComputedFromThatConstant) {
  Graph graph;
  const Value inner =
      pad(graph.input<float>("x", {5, 70}), {{4, 0}, {0, 0}}, {.border = Border::constant(3)});
  const Value both = pad(inner, {{0, 4}, {0, 0}}, {.border = Border::constant(-5)});
  graph.output("y", both * both + 1);
  for (const Shape& tile : {Shape{1, 70}, Shape{2, 9}, Shape{4, 70}, Shape{1, 1}}) {
    const Floats y = outputs_of(agreeing_plan(graph, dense(Strategy::fused, tile)))[0];
    EXPECT_EQ(Floats(y.begin(), y.begin() + 4 * 70), Floats(4 * 70, 10));
    EXPECT_EQ(Floats(y.end() - 4 * 70, y.end()), Floats(4 * 70, 26));
  }
}

// Nothing fetches ahead of a user's kernel, so each cut in a row would wait for memory.
TEST(Fusion, AUsersStencilsOverALargeImageGetWholeRows) {
  Graph graph;
  Value x = graph.input<float>("x", {2000, 3600});
  for (int stage = 0; stage < 3; ++stage) {
    x = apply<float>("blur", reads(x, relative({{-1, 1}, {-1, 1}}), Border::edge()),
                     [](View<float>, View<const float>) {});
  }
  graph.output("y", x);
  const Plan planned = plan(graph, {.threads = 1, .caches = {32 << 10, 1 << 20, 32 << 20}});
  EXPECT_EQ(planned.steps().at(0).tile.back(), 3600) << planned;
}

TEST(Fusion, AStepThatPartlyFitsTheCacheGivesTheSameBits) {
  Graph graph;
  graph.output("y", largest_of_nine(skewed_sum(graph.input<float>("x", {96, 256}))) * 2);
  for (const bool slide : {false, true}) {
    PlanOptions options = by_hand({8, 128}, slide);
    options.threads = 2;
    options.caches.l3 = 192 << 10;  // Three quarters of it hold the input and half the output.
    EXPECT_TRUE(agreeing_plan(graph, options).steps()[0].streaming);
  }
}

TEST(Fusion, TheWorkspaceDoesNotGrowWithTheImage) {
  const auto workspace = [](std::int64_t rows) {
    Graph graph;
    graph.output("y",
                 skewed_sum(largest_of_nine(skewed_sum(graph.input<float>("x", {rows, 4000})))));
    return automatic_plan(graph).workspace_bytes();
  };
  EXPECT_LT(workspace(2000), 4 << 20);
  EXPECT_EQ(workspace(20000), workspace(2000));
}

TEST(Fusion, AutoDoesNotRecomputeDeepHalosReductionsOrWraps) {
  const auto steps = [](const auto& reader) {
    Graph graph;
    graph.output("y", reader(largest_of_nine(graph.input<float>("x", {3000, 3000}))));
    return automatic_plan(graph).steps().size();
  };
  EXPECT_EQ(steps([](const Value& a) { return skewed_sum(a); }), 1u);
  EXPECT_EQ(steps([](const Value& a) { return skewed_sum(a, Border::wrap()); }), 2u);
  EXPECT_EQ(steps([](const Value& a) {
              return pool(a, Reduction::max, {801, 801}, Border::edge());
            }),
            2u);
  EXPECT_GE(steps([](const Value& a) { return a - reduce(a, Reduction::max, {0, 1}); }), 2u);
}

TEST(Fusion, AutoWakesThreadsOnlyForEnoughWork) {
  std::atomic<std::int64_t> count = 0;
  const auto threads = [&](std::int64_t side, double cost) {
    Graph graph;
    graph.output("y", counted(graph.input<float>("x", {side, side}), count, {.cost = cost}));
    return automatic_plan(graph).steps()[0].threads;
  };
  EXPECT_EQ(threads(32, 0), 1);
  EXPECT_EQ(threads(32, 10000), 4);
  EXPECT_EQ(threads(2000, 0), 4);
}

TEST(Fusion, AutoStreamsOnlyWhatOutgrowsTheCache) {
  const auto streams = [](std::int64_t side) {
    Graph graph;
    graph.output("y", graph.input<float>("x", {side, side}) + 1);
    return automatic_plan(graph).steps()[0].streaming;
  };
  EXPECT_FALSE(streams(200));
  EXPECT_TRUE(streams(4000));
}

TEST(Fusion, GroupsCanBeSetByHandAndReadBack) {
  Graph graph;
  const Value a = skewed_sum(largest_of_nine(graph.input<float>("x", {30, 30}))).named("a");
  graph.output("y", skewed_sum(a) + 1);
  PlanOptions options = by_hand({3, 16}, true);
  options.schedule.groups.push_back({.tensor = "a", .tile = {10}});
  const Plan planned = agreeing_plan(graph, options);
  const std::vector<StepPlan> steps = planned.steps();
  ASSERT_EQ(steps.size(), 2u);
  EXPECT_EQ(steps[0].tile.back(), 10);
  EXPECT_EQ(steps[1].tile, (Shape{3, 16}));
  options.schedule = planned.schedule();
  EXPECT_EQ(plan(graph, options).schedule(), options.schedule);
  options.schedule.groups[0].tensor = "b";
  EXPECT_TRUE(
      throws(ErrorCode::invalid_argument, {"schedule", "\"b\""}, [&] { plan(graph, options); }));
}

TEST(Fusion, AnExecutorFollowsItsBindingsFromRunToRun) {
  Graph graph;
  graph.output("y", skewed_sum(largest_of_nine(graph.input<float>("x", {12, 20}))));
  const Plan planned = plan(graph, {.schedule = {Strategy::fused, {4, 5}}});
  const Floats expected = outputs_of(planned)[0];
  Executor executor(planned);
  for (const std::int64_t pitch : {20, 20, 27, 27, 20}) {
    Floats x = some_floats({12, 20});
    Floats spread(12 * pitch);
    const View<float> input(spread.data(), {12, 20}, {pitch, 1});
    copy(input, View<float>(x.data(), {12, 20}));
    executor.run({input}, {View<float>(x.data(), {12, 20})});
    EXPECT_EQ(x, expected);
  }
}

TEST(Planner, DumpsTheProgramAfterEachPass) {
  Graph graph;
  graph.output("y", skewed_sum(graph.input<float>("x", {8, 8})));
  std::ostringstream out;
  plan(graph, {.dump = &out});
  for (const char* word :
       {"after compose moves:", "after assign memory:", "\"y\"", "tile [8, 8]"}) {
    EXPECT_NE(out.str().find(word), std::string::npos) << word;
  }
}

}  // namespace
}  // namespace mullion::test
