// Graphs that are hard to plan: where their groups are cut, what they store, and why.
#include <gtest/gtest.h>

#include <algorithm>
#include <atomic>
#include <random>
#include <sstream>

#include "tests/scheduler/float_run.h"

namespace mullion::test {
namespace {

constexpr std::int64_t mebibyte = 1 << 20;

PlanOptions on_a_server(Strategy strategy = Strategy::automatic, const Shape& tile = {}) {
  return {.schedule = {strategy, tile},
          .layout = Layout::dense,
          .target = Target{InstructionSet::avx2, 2, {32 << 10, 1 << 20, 32 << 20}},
          .codegen = Codegen::off};
}

Value tilted(const Value& x, double tilt, const Border& border = Border::edge()) {
  return stencil(x, {3, 3}, {tilt, 0.125, 0, 0.25, 0.125, 0.125, 0, 0.25, -tilt}, border);
}

// A 3x3 kernel that the planner cannot see into. It is never run.
Value opaque_filter(const Value& x, const KernelOptions& options = {}) {
  return apply<float>(
      "filter", reads(x, relative({{-1, 1}, {-1, 1}}), Border::edge()),
      [](View<float>, View<const float>) {}, options);
}

// All filters first, and then all maxima, which is the order that keeps the most alive.
template <class Filter>
Graph filter_bank(int count, const Filter& filter) {
  Graph graph;
  const Value x = tilted(graph.input<float>("x", {1536, 2560}), 0.5);
  std::vector<Value> responses;
  responses.reserve(count);
  for (int k = 0; k < count; ++k) responses.push_back(filter(x, k));
  Value y = responses[0];
  for (int k = 1; k < count; ++k) y = max(y, responses[k]);
  graph.output("y", y);
  return graph;
}

std::int64_t stored_bytes(const Plan& planned) {
  std::int64_t end = 0;
  for (const BufferPlan& buffer : planned.buffers())
    end = std::max(end, buffer.offset + buffer.bytes);
  return end;
}

void expect_no_more_than_aliased(const Graph& graph) {
  const Plan planned = plan(graph, on_a_server());
  // An L2 cache for each thread counts as tiles.
  EXPECT_LE(stored_bytes(planned),
            stored_bytes(plan(graph, on_a_server(Strategy::aliased))) + 2 * mebibyte)
      << planned;
}

void expect_same_steps_from_its_schedule(const Graph& graph) {
  PlanOptions options = on_a_server();
  const Plan first = plan(graph, options);
  options.schedule = first.schedule();
  const Plan second = plan(graph, options);
  const auto outline = [](const Plan& planned) {
    std::vector<std::pair<std::vector<std::string>, Shape>> steps;
    for (const StepPlan& step : planned.steps()) steps.emplace_back(step.outputs, step.tile);
    return steps;
  };
  EXPECT_TRUE(outline(first) == outline(second)) << first << second;
}

// Stencils, joins and moves of earlier tensors, on a square image.
Graph tangle(unsigned seed) {
  std::mt19937 random(seed);
  Graph graph;
  std::vector<Value> made = {graph.input<float>("x", {1536, 1536})};
  for (int k = 0; k < 20; ++k) {
    const Value x = made.back();
    const Value earlier = made[random() % made.size()];
    switch (random() % 8) {
      case 0:
        made.push_back(tilted(x, 0.25, Border::wrap()));
        break;
      case 1:
        made.push_back(opaque_filter(x));
        break;
      case 2:
        made.push_back(transpose(x, {1, 0}));
        break;
      case 3:
        made.push_back(pool(x, Reduction::max, {41, 5}, Border::edge()));
        break;
      case 4:
        made.push_back(x - reduce(x, Reduction::max, {0}, {.keep_dims = true}));
        break;
      case 5: {
        const Value even = slice(x, {{0, {}, 2}}, {0});
        const Value odd = slice(x, {{1, {}, 2}}, {0});
        made.push_back(concat({even + odd, even - odd}, 0));
        break;
      }
      default:
        made.push_back(x + tilted(earlier, 0.5));
    }
  }
  graph.output("y", made.back());
  return graph;
}

TEST(Workspace, OfAFilterBankDoesNotGrowWithItsFilters) {
  for (const int count : {48, 200, 600}) {
    const Graph built_in = filter_bank(count, [](const Value& x, int k) { return tilted(x, k); });
    EXPECT_LT(plan(built_in, on_a_server()).workspace_bytes(), 40 * mebibyte) << count;
    const Graph opaque = filter_bank(count, [](const Value& x, int) { return opaque_filter(x); });
    EXPECT_LT(plan(opaque, on_a_server()).workspace_bytes(), 40 * mebibyte) << count;
  }
}

TEST(Workspace, IsNoMoreThanAliasedNeedsBesidesTiles) {
  expect_no_more_than_aliased(
      filter_bank(48, [](const Value& x, int) { return opaque_filter(x, {.serial = true}); }));
  for (unsigned seed = 0; seed < 40; ++seed) expect_no_more_than_aliased(tangle(seed));
}

TEST(Cuts, AreInThePlansSchedule) {
  for (unsigned seed = 0; seed < 40; ++seed) expect_same_steps_from_its_schedule(tangle(seed));
}

TEST(Cuts, OfATooLargeGroupFallWhereTheFewestBytesAreLive) {
  Graph graph;
  Value x = graph.input<float>("x", {512, 512});
  const auto unseen = [](const Value& a) {
    return apply<float>("wide", a, [](View<float>, View<const float>) {});
  };
  for (int k = 0; k < 600; ++k) {
    x = unseen(x);
    if (k % 50 != 7) continue;
    const Value bytes =
        apply<std::uint8_t>("narrow", x, [](View<std::uint8_t>, View<const float>) {});
    x = apply<float>("widen", bytes, [](View<float>, View<const std::uint8_t>) {});
  }
  graph.output("y", x);
  const Plan planned = plan(graph, on_a_server(Strategy::fused));
  const std::vector<StepPlan> steps = planned.steps();
  ASSERT_GE(steps.size(), 3u);
  for (std::size_t k = 0; k + 1 < steps.size(); ++k) {
    ASSERT_EQ(steps[k].outputs.size(), 1u);
    EXPECT_EQ(planned.tensor(steps[k].outputs[0]).type.dtype, DType::u8);
  }
}

TEST(Cuts, HalveALongChainUntilItsTilesFitTheCache) {
  Graph graph;
  Value x = graph.input<float>("x", {768, 1280});
  for (int k = 0; k < 200; ++k) x = tilted(x, 0.25);
  graph.output("y", x);
  for (const StepPlan& step : plan(graph, on_a_server()).steps())
    EXPECT_LT(step.scratch_bytes, 2 * mebibyte);
  expect_same_steps_from_its_schedule(graph);
}

TEST(Cuts, KeepATileByHandFromRepeatingAWholeAxis) {
  constexpr std::int64_t rows = 100'000;
  std::atomic<std::int64_t> count = 0;
  Graph graph;
  const Value x = graph.input<float>("x", {rows, 3});
  const Value counted = apply<float>("counted", x, [&](View<float> out, View<const float> in) {
    count += volume(out.box());
    copy(out, in);
  });
  graph.output("y", x - reduce(counted, Reduction::mean, {0}));
  graph.output("z", x - reduce(x, Reduction::max, {0}).named("top"));
  for (const Strategy strategy : {Strategy::fused, Strategy::automatic}) {
    const Plan planned = plan(graph, on_a_server(strategy, {64, 3}));
    EXPECT_EQ(planned.tensor("top").storage, Storage::workspace) << planned;
    outputs_of(planned);
    EXPECT_EQ(count.exchange(0), rows * 3);
  }
}

TEST(Columns, OfOneTensorAreReadInOnePass) {
  for (const int count : {8, 64}) {
    Graph graph;
    const std::vector<Value> columns = split(graph.input<float>("x", {8192, 64}), count, 1);
    for (int k = 0; k < count; ++k) graph.output("y" + std::to_string(k), columns[k] * k);
    const Plan planned = agreeing_plan(graph, on_a_server());
    EXPECT_EQ(planned.steps()[0].outputs.size(), count) << planned;
    EXPECT_EQ(stored_bytes(planned), 0);
  }
}

TEST(PeriodicBorders, DoNotEndAGroup) {
  Graph graph;
  Value x = graph.input<float>("x", {1536, 2560});
  for (int k = 0; k < 10; ++k) x = tilted(x, 0.25, Border::wrap());
  graph.output("y", x);
  EXPECT_EQ(plan(graph, on_a_server()).steps().size(), 1u);
}

TEST(PeriodicBorders, GiveTheSameBitsInAnyTile) {
  Graph graph;
  const Value source = graph.input<float>("source", {70});
  Value x = graph.input<float>("x", {50, 70});
  for (int k = 0; k < 5; ++k) {
    const Value mixed = tilted(x, 0.25, Border::wrap()) + roll(x, {k % 2, -1}) * 0.5 + source;
    x = (k == 1 ? tilted(mixed, 0.5) : mixed).named("step" + std::to_string(k));
  }
  graph.output("y", pool(x, Reduction::max, {3, 3}, Border::wrap(), {.strides = {2, 2}}));
  for (const Shape& tile : {Shape{1, 1}, Shape{4, 9}, Shape{7, 100}, Shape{}}) {
    PlanOptions options = dense(Strategy::fused, tile);
    agreeing_plan(graph, options);
    options.schedule.groups = {{"step3"}};
    EXPECT_EQ(agreeing_plan(graph, options).tensor("step3").reason, "the schedule lists it");
  }
}

TEST(Reasons, AreGivenForEveryStoredResultAndNothingElse) {
  for (const Strategy strategy :
       {Strategy::stepwise, Strategy::aliased, Strategy::fused, Strategy::automatic}) {
    for (unsigned seed = 0; seed < 10; ++seed) {
      for (const TensorPlan& tensor : plan(tangle(seed), on_a_server(strategy)).tensors()) {
        if (tensor.storage == Storage::alias) continue;  // A view has none, and a slot has one.
        EXPECT_EQ(tensor.reason.empty(), tensor.storage != Storage::workspace) << tensor.name;
      }
    }
  }
}

TEST(Reasons, NameTheCauseAndArePrinted) {
  Graph graph;
  const Value serial =
      opaque_filter(graph.input<float>("x", {99, 99}), {.serial = true}).named("serial");
  graph.output("y", tilted(serial, 1));
  const Plan planned = plan(graph, on_a_server());
  const std::string reason = planned.tensor("serial").reason;
  EXPECT_NE(reason.find("its kernel is serial"), std::string::npos) << reason;
  std::ostringstream printed;
  printed << planned;
  EXPECT_NE(printed.str().find(reason), std::string::npos);
}

// A reduction keeps no rows from tile to tile, so short tiles would repeat it forty times over.
TEST(Cliffs, AReductionIsNotRepeatedUnderTheHaloOfItsReader) {
  Graph graph;
  const Value x = graph.input<float>("x", {256, 8192});
  const Value rest = x - reduce(x, Reduction::max, {1}, {.keep_dims = true});
  graph.output("y", stencil(rest, {3, 3}, {1, 2, 3, 4, 5, 6, 7, 8, 9}, Border::edge(),
                            {.dilations = {40, 40}}));
  const Plan planned = plan(graph, on_a_server());
  const StepPlan last = planned.steps().back();
  EXPECT_TRUE(last.stages.front().op != "reduce" || last.tile[0] >= 80) << planned;
}

}  // namespace
}  // namespace mullion::test
