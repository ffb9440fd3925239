// What a plan says of its own choices, and graphs that cannot be planned.
#include <gtest/gtest.h>

#include "mullion/mullion.h"
#include "tests/support/errors.h"

namespace mullion::test {
namespace {

bool stores(const Plan& planned, const std::string& tensor) {
  return planned.tensor(tensor).storage == Storage::workspace;
}

TEST(SavedSchedule, KeepsWhatWasSetByHand) {
  Graph graph;
  const Value x = graph.input<float>("x", {32, 32});
  graph.output("rolled", roll(x, {1}));
  graph.output("turned", transpose(graph.input<float>("other", {32, 32}), {1, 0}));
  const Plan first = plan(graph, {{.tile = {8, 32}, .groups = {{"turned", {2, 32}}}}});
  const Schedule saved = first.schedule();
  EXPECT_EQ(saved.tile, (Shape{8, 32}));
  EXPECT_EQ(saved.groups.at(0).tile, (Shape{2, 32}));
  const Plan second = plan(graph, {saved});
  EXPECT_EQ(second.schedule(), saved);
  for (const int step : {0, 1}) EXPECT_EQ(second.steps()[step].tiles, first.steps()[step].tiles);
}

TEST(SavedSchedule, StillAllowsAViewThroughAMoveThatItStores) {
  Graph graph;
  const Value turned = transpose(graph.input<float>("x", {4, 6}), {1, 0}).named("turned");
  graph.output("view", slice(turned, {{0, 2}}));
  graph.output("copy", slice(turned, {{2, 4}}));
  PlanOptions options{.schedule = {Strategy::stepwise}, .views = {"view"}};
  options.schedule = plan(graph, options).schedule();
  EXPECT_EQ(plan(graph, options).tensor("view").base, "x");
}

TEST(HandSchedule, StoresAMoveThatWouldBeComposedAway) {
  Graph graph;
  graph.output("y", roll(pad(graph.input<float>("x", {9}), {{1, 1}}).named("padded"), {3}));
  EXPECT_FALSE(stores(plan(graph), "padded"));
  EXPECT_TRUE(stores(plan(graph, {{.groups = {{"padded"}}}}), "padded"));
}

TEST(Planning, NamesATensorWhenSizesAddUpToMoreThan63Bits) {
  Graph graph;
  const Value x = graph.input<std::uint8_t>("x", {std::int64_t{1} << 62});
  graph.output("left", roll(x, {-1}));
  graph.output("right", roll(x, {1}));
  EXPECT_TRUE(throws(ErrorCode::limit, {"\"left\"", "63 bits"}, [&] { plan(graph); }));

  Graph stored;
  const Value y = stored.input<std::uint8_t>("y", {std::int64_t{1} << 62});
  const Value first = (y + 1).named("first");
  stored.output("sum", first + (y + 2));
  EXPECT_TRUE(throws(ErrorCode::limit, {"\"first\"", "63 bits"},
                     [&] { plan(stored, {{Strategy::stepwise}}); }));
}

}  // namespace
}  // namespace mullion::test
