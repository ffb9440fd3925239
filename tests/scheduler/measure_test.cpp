#include "mullion/scheduler/measure.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <thread>

#include "mullion/core/detail/memory.h"
#include "mullion/kernels/roof/copies.h"
#include "mullion/mullion.h"
#include "mullion/scheduler/measure/neighbours.h"
#include "mullion/scheduler/tune.h"
#include "tests/support/errors.h"
#include "tests/support/run.h"

namespace mullion::test {
namespace {

Graph graph_to_time(std::int64_t rows = 64) {
  Graph graph;
  const auto grow = [](const Value& x) { return pool(x, Reduction::max, {3, 3}, Border::edge()); };
  graph.output("y", grow(grow(graph.input<float>("x", {rows, 96})).named("half")));
  return graph;
}

TEST(Measure, PadsTheTensorsOfAPlanThatForbidsStaging) {
  const Plan padded = plan(graph_to_time(), {.allow_staging = false});
  EXPECT_GT(measure({padded}, {.seconds = 0, .roof = false}).at(0).median_us, 0);
}

TEST(Measure, GivesOneResultForEachPlanInOrder) {
  const Graph graph = graph_to_time();
  const std::vector<Plan> plans = {plan(graph, {.schedule = {Strategy::fused}, .threads = 2}),
                                   plan(graph, {.schedule = {Strategy::stepwise}, .threads = 1})};
  double done = 0;
  const std::vector<Measurement> results =
      measure(plans, {.seconds = 0, .progress = [&](double now) { done = now; }});
  ASSERT_EQ(results.size(), 2);
  for (std::size_t i = 0; i < 2; ++i) {
    EXPECT_EQ(results[i].strategy, plans[i].strategy());
    EXPECT_EQ(results[i].workspace_bytes, plans[i].workspace_bytes());
    EXPECT_GT(results[i].median_us, 0);
    EXPECT_GT(results[i].roof_us, 0);
  }
  EXPECT_EQ(done, 1);
}

TEST(Measure, RefusesPlansOfDifferentTensors) {
  EXPECT_TRUE(throws(ErrorCode::bad_binding, {"\"x\""}, [] {
    measure({plan(graph_to_time()), plan(graph_to_time(8))});
  }));
}

TEST(Measure, TheRoofsLoopsCopyEveryByteAndNoMore) {
  for (const auto copy : {detail::copy_by_vectors, detail::copy_by_streaming}) {
    const std::shared_ptr<void> memory = detail::allocate(512);
    auto* from = static_cast<std::byte*>(memory.get());
    for (int i = 0; i < 256; ++i) from[i] = static_cast<std::byte>(i + 1);
    copy(from + 256, from, 201);
    EXPECT_TRUE(std::equal(from, from + 201, from + 256));
    EXPECT_EQ(from[256 + 201], std::byte{0});
  }
}

TEST(Tune, EveryScheduleThatItTriesGivesTheSameValues) {
  const Graph graph = graph_to_time();
  const std::vector<float> x = ramp<float>({64, 96});
  const std::vector<float> expected =
      run_graph<float>(graph, {x}, {.schedule = {Strategy::stepwise}});
  const Plan start = plan(graph, {.schedule = {Strategy::fused, {16, 32}}, .threads = 2});
  std::size_t most_steps = 0;
  for (const Schedule& schedule : detail::neighbours(start, "y")) {
    const PlanOptions options = {.schedule = schedule, .threads = 2};
    EXPECT_EQ(run_graph<float>(graph, {x}, options), expected);
    most_steps = std::max(most_steps, plan(graph, options).steps().size());
  }
  EXPECT_EQ(most_steps, 2);  // One of them cuts the group.
}

// The tile that a search from tiles of 16 rows ends with. Its kernel sleeps either on tiles of that
// height or on all others, for hundreds of times as long as it works, so noise cannot decide.
Shape tuned_tile(bool start_is_slow) {
  Graph graph;
  const auto dawdle = [start_is_slow](View<float> out, View<const float> in) {
    if ((out.shape() == Shape{16, 8}) == start_is_slow)
      std::this_thread::sleep_for(std::chrono::milliseconds(3));
    copy(out, in);
  };
  graph.output(apply<float>("dawdle", graph.input<float>("x", {32, 8}), dawdle));
  const Tuning result =
      tune(graph, {.plan = {.schedule = {Strategy::fused, {16, 8}}, .threads = 1}, .seconds = 1});
  EXPECT_GT(result.trials, 0);
  return plan(graph, {.schedule = result.schedule, .threads = 1}).steps().at(0).tile;
}

TEST(Tune, KeepsAStartThatIsFastestAndLeavesOneThatIsSlowest) {
  EXPECT_EQ(tuned_tile(false), (Shape{16, 8}));
  EXPECT_NE(tuned_tile(true), (Shape{16, 8}));
}

TEST(Tune, WithNoTimeGivesThePlannersOwnSchedule) {
  const Graph graph = graph_to_time();
  const Schedule schedule = tune(graph, {.seconds = 0}).schedule;
  EXPECT_EQ(schedule, plan(graph).schedule());
  EXPECT_EQ(plan(graph, {.schedule = schedule}).schedule(), schedule);
}

}  // namespace
}  // namespace mullion::test
