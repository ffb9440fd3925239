// What declared windows mean for padding, validity and the memory that a kernel is given.
#include <gtest/gtest.h>

#include "tests/scheduler/sample_kernels.h"
#include "tests/support/errors.h"
#include "tests/support/memory.h"

namespace mullion::test {
namespace {

// Whether a view is a part of the tensor's own memory, padding included, and not of a copy.
bool lies_in(const AnyView& view, Tensor& tensor) {
  const AnyView padded = tensor.padded_view();
  return contains(padded.box(), view.box()) && padded.crop(view.box()).data() == view.data();
}

TEST(Padding, ThreeByThreeWithStepEightOverrunsToColumn32) {
  CallLog log;
  const Graph graph = sum_graph({13, 27}, Border::undefined(), {.step = {8}}, log.hook());
  for (const Strategy strategy : all_strategies) {
    const Plan planned = plan(graph, {.schedule = {strategy}});
    EXPECT_EQ(planned.steps().at(0).window, (Box{{0, 13}, {0, 32}}));
    EXPECT_EQ(planned.padding("y"), (Padding{{0, 0}, {0, 5}}));
    EXPECT_EQ(planned.tensor("y").padding, planned.padding("y"));
    EXPECT_EQ(planned.padding("x"), (Padding{{1, 1}, {1, 6}}));
    EXPECT_EQ(planned.tensor("x").halo, (Padding{{1, 1}, {1, 1}}));
    EXPECT_EQ(planned.valid("y").boxes(), (std::vector{Box{{1, 12}, {1, 26}}}));
  }
  run_graph<float>(graph, {ramp<float>({13, 27})});
  std::int64_t computed = 0;
  for (const CallLog::Entry& call : log.entries) computed += volume(call.tile);
  EXPECT_EQ(computed, 13 * 32);
}

TEST(Padding, UnpaddedMemoryGivesEveryValidResultAndIsNotOverrun) {
  const Graph graph = sum_graph({16, 16}, Border::undefined(), {.step = {8}});
  const Box inner = {{1, 15}, {1, 15}};
  for (const Strategy strategy : all_strategies) {
    for (const auto against : {GuardedBytes::Against::start, GuardedBytes::Against::end}) {
      const Plan planned = plan(graph, {.schedule = {strategy}});
      EXPECT_EQ(planned.valid("y").boxes(), std::vector{inner});
      CallerMemory x(DType::f32, {16, 16}, against);
      CallerMemory y(DType::f32, {16, 16}, against);
      fill_with_ramp(x.view());
      Executor(planned).run({x.bind(false)}, {y.bind(true)});
      EXPECT_TRUE(x.untouched() && y.untouched());
      for_each_index(inner, [&](const Index& at) {
        EXPECT_EQ(View<float>(y.view()).at(at), 9 * (16 * at[0] + at[1]));
      });
    }
  }
}

// Each of 4 results is the sum of `summed`, in a matrix of 6 rows of 10.
Graph static_sum_graph(const Read& read, const Box& summed) {
  const auto run = [summed](const Call& call) {
    float sum = 0;
    for (const float value : floats_of(call.inputs[0].crop(summed))) sum += value;
    for_each_index(call.tile, [&](const Index& at) { call.out<float>().at(at) = sum; });
  };
  Graph graph;
  const Kernel kernel{.name = "total", .reads = {read}, .writes = {{DType::f32, {4}}}, .run = run};
  graph.output("y", mullion::apply(kernel, {graph.input<float>("x", {6, 10})})[0]);
  return graph;
}

TEST(Padding, AStaticWindowIsValidOnlyWithABorderOrAsOverread) {
  const Box inside = {{0, 6}, {0, 10}};
  const Box wide = {{-2, 7}, {-1, 12}};
  const Padding excess = {{2, 1}, {1, 2}};
  const Graph undefined = static_sum_graph({fixed(wide)}, wide);
  const Graph bordered = static_sum_graph({fixed(wide), Border::constant(2)}, wide);
  const Graph overread = static_sum_graph({fixed(inside), {}, excess}, inside);
  for (const Graph* graph : {&undefined, &bordered, &overread}) {
    EXPECT_EQ(plan(*graph).padding("x"), excess);
    EXPECT_EQ(plan(*graph).valid("y").volume(), graph == &undefined ? 0 : 4);
  }
  constexpr float total = 59 * 30;
  EXPECT_EQ(run_graph<float>(overread, {ramp<float>({60})}), std::vector(4, total));
  EXPECT_EQ(run_graph<float>(bordered, {ramp<float>({60})}),
            std::vector(4, total + 2 * (9 * 13 - 60)));
}

// Transposes each 8x8 block.
Value flip_blocks(const Value& x) {
  const auto run = [](const Call& call) {
    for_each_index(call.outputs[0].box(), [&](const Index& at) {
      const std::int64_t swap = at[1] % 8 - at[0] % 8;
      call.out<float>().at(at) = call.in<float>().at({at[0] + swap, at[1] - swap});
    });
  };
  const Read read{blocks({8, 8}), Border::constant(-1)};
  const Write write{DType::f32, x.shape(), blocks({8, 8})};
  return mullion::apply({.name = "flip", .reads = {read}, .writes = {write}, .run = run}, {x})[0];
}

TEST(Padding, BlocksGiveTheSameResultUnderAnyCropAndTiling) {
  const Shape shape = {21, 35};
  Random random(1);
  for (int round = 0; round < 60; ++round) {
    const Box crop = {{random.between(0, 10), random.between(11, 21)},
                      {random.between(0, 17), random.between(18, 35)}};
    std::vector<float> expected;
    for_each_index(crop, [&](const Index& at) {
      const std::int64_t y = at[0] / 8 * 8 + at[1] % 8;
      const std::int64_t x = at[1] / 8 * 8 + at[0] % 8;
      expected.push_back(y < 21 && x < 35 ? static_cast<float>(35 * y + x) : -1);
    });
    Graph graph;
    graph.output(slice(flip_blocks(graph.input<float>("x", shape)),
                       {{crop[0].lo, crop[0].hi}, {crop[1].lo, crop[1].hi}}));
    const Schedule schedule{all_strategies[round % 4],
                            {random.between(1, 9), random.between(1, 9)}};
    EXPECT_EQ(run_graph<float>(graph, {ramp<float>(shape)}, {schedule}), expected) << crop;
  }
}

TEST(Padding, AutoPaddedTensorsAreUsedWhereTheyLie) {
  const Shape shape = {13, 27};
  for (const Strategy strategy : all_strategies) {
    for (const bool allow_staging : {true, false}) {
      CallLog log;
      const Plan planned = plan(sum_graph(shape, Border::edge(), {.step = {8}}, log.hook()),
                                {.schedule = {strategy, {4, 16}}, .allow_staging = allow_staging});
      Tensor x = planned.allocate("x");
      Tensor y = planned.allocate("y");
      fill_with_ramp(x.view());
      Executor(planned).run({x}, {y});
      EXPECT_EQ(floats_of(y.view()), edge_sums(ramp<float>(shape), shape));
      ASSERT_FALSE(log.entries.empty());
      for (const CallLog::Entry& call : log.entries) {
        EXPECT_TRUE(lies_in(call.in, x) && lies_in(call.out, y)) << name_of(strategy) << call.tile;
      }
    }
  }
}

TEST(Padding, OnUnpaddedMemoryOnlyTheEdgesAreStaged) {
  const Shape shape = {256, 512};
  CallLog log;
  const Plan planned =
      plan(sum_graph(shape, Border::edge(), {}, log.hook()), {.schedule = {.tile = {16, 32}}});
  Tensor x(DType::f32, shape);
  Tensor y(DType::f32, shape);
  Executor(planned).run({x}, {y});
  std::int64_t in_place = 0;
  for (const CallLog::Entry& call : log.entries) {
    if (lies_in(call.in, x) && lies_in(call.out, y)) in_place += volume(call.tile);
  }
  EXPECT_GE(in_place, (256 - 2 * 16) * (512 - 2 * 32));
}

TEST(Padding, WithoutStagingATensorThatLacksPaddingIsRefused) {
  const Plan planned =
      plan(sum_graph({13, 27}, Border::edge(), {.step = {8}}), {.allow_staging = false});
  Tensor x = planned.allocate("x");
  Tensor y = planned.allocate("y");
  Tensor bare(DType::f32, {13, 27});
  Executor executor(planned);
  const auto code = ErrorCode::bad_binding;
  EXPECT_TRUE(throws(code, {"\"x\"", "padding"}, [&] { executor.run({bare}, {y}); }));
  EXPECT_TRUE(throws(code, {"\"y\"", "padding"}, [&] { executor.run({x}, {bare}); }));
  EXPECT_TRUE(throws(code, {"\"x\"", "padding"}, [&] { executor.run({std::as_const(x)}, {y}); }));
}

// The sums under two borders of a padded tensor that holds 0 and 1, side by side.
std::vector<float> sums_under(const Border& first, const Border& second, Strategy strategy) {
  Graph graph;
  const Value x = graph.input<float>("x", {1, 2});
  graph.output("y", concat({sum_3x3(x, first), sum_3x3(x, second)}, 1));
  const Plan planned = plan(graph, {.schedule = {strategy}});
  Tensor input = planned.allocate(x);
  Tensor y = planned.allocate("y");
  fill_with_ramp(input.view());
  Executor(planned).run({input}, {y});
  return floats_of(y.view());
}

TEST(Padding, TwoReadersOfAPaddedTensorEachGetTheirOwnBorder) {
  for (const Strategy strategy : all_strategies) {
    EXPECT_EQ(sums_under(Border::edge(), Border::constant(100), strategy),
              (std::vector<float>{3, 6, 701, 701}));
    EXPECT_EQ(sums_under(Border::constant(1), Border::constant(2), strategy),
              (std::vector<float>{8, 8, 15, 15}));
  }
}

TEST(Workspace, AResultWrittenInPlaceKeepsItsBufferUntilItsLastReader) {
  const Shape shape = {5, 7};
  Graph graph;
  const auto sums = [](const Value& x) { return sum_3x3(x, Border::edge()); };
  const Value negated = (-sums(graph.input<float>("x", shape))).named("negated");
  graph.output(sums(sums(negated)) - negated);
  const PlanOptions options{.schedule = {Strategy::aliased}};
  EXPECT_EQ(plan(graph, options).tensor("negated").storage, Storage::alias);
  const std::vector<float> once = edge_sums(ramp<float>(shape), shape);
  std::vector<float> expected = edge_sums(edge_sums(once, shape), shape);
  for (std::size_t k = 0; k < expected.size(); ++k) expected[k] = once[k] - expected[k];
  EXPECT_EQ(run_graph<float>(graph, {ramp<float>(shape)}, options), expected);
}

TEST(Workspace, TheLeastAndTheFastestBothWork) {
  const SumChain chain;
  for (const Strategy strategy : all_strategies) {
    const Plan planned = chain.planned(strategy, 4);
    EXPECT_LT(planned.min_workspace_bytes(), planned.workspace_bytes());
    for (const auto bytes : {planned.min_workspace_bytes(), planned.workspace_bytes()}) {
      ASSERT_EQ(bytes % 64, 0);
      const GuardedBytes workspace(bytes, GuardedBytes::Against::end);
      Executor executor(planned, workspace.bytes());
      EXPECT_TRUE(chain.gives_the_sums(executor));
    }
  }
}

}  // namespace
}  // namespace mullion::test
