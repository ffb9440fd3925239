// Reductions that run in the tiles of their producers.
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

#include "tests/scheduler/float_run.h"
#include "tests/support/errors.h"
#include "tests/support/run.h"

namespace mullion::test {
namespace {

constexpr std::int64_t two_mebibytes = 2 << 20;

// A step of Jacobi's method, and how far it moved in the given norm.
Graph jacobi_with_residual(const Shape& shape, Reduction kind, const Axes& axes) {
  Graph graph;
  const Value x = graph.input<float>("x", shape);
  const Value f = graph.input<float>("f", shape);
  const Value y = stencil(x, {3, 3}, {0, .3, 0, .3, 0, .3, 0, .3, 0}, Border::constant()) + f;
  graph.output("y", y);
  graph.output("residual", reduce(abs(y - x), kind, axes));
  return graph;
}

TEST(Carried, TheMeanColourOfAnImageNeedsLittleWorkspace) {
  for (const Shape& shape : {Shape{3072, 5120, 3}, Shape{7000, 11500, 3}}) {
    Graph graph;
    const Value x = cast(graph.input<std::uint8_t>("x", shape), DType::f32);
    graph.output("y", reduce(x, Reduction::mean, {0, 1}));
    const Plan planned = plan(graph, {.threads = 2});
    EXPECT_LT(planned.workspace_bytes(), two_mebibytes) << planned;
    EXPECT_EQ(planned.steps()[0].threads, planned.threads());
  }
}

TEST(Carried, AResidualSharesTheTilesOfAnOutput) {
  for (const Axes& axes : {Axes{0, 1}, Axes{0}, Axes{1}}) {
    const Plan planned =
        plan(jacobi_with_residual({1536, 2560}, Reduction::max, axes), {.threads = 2});
    EXPECT_LT(planned.workspace_bytes(), two_mebibytes) << planned;
    EXPECT_EQ(planned.steps()[0].outputs.size(), 2) << planned;
    EXPECT_EQ(planned.steps()[0].threads, planned.threads());
  }
}

TEST(Carried, ANormOfEachRowSharesTheTilesOfAnOutput) {
  Graph graph;
  const Value x = graph.input<float>("x", {1536, 2560});
  const Value y = graph.output("y", x * 0.5);
  graph.output("norm", sqrt(reduce((y - x) * (y - x), Reduction::sum, {1})));
  EXPECT_LT(plan(graph, {.threads = 2}).workspace_bytes(), two_mebibytes);
}

TEST(Carried, SeveralReductionsShareOnePass) {
  Graph graph;
  const Value x = graph.input<float>("x", {600, 1100});
  const Value y = stencil(x, {3}, {0.1, 0.7, 0.2}, Border::edge());
  graph.output("mean", reduce(y, Reduction::mean, {0, 1}));
  graph.output("power", reduce(y * y, Reduction::mean, {0, 1}));
  graph.output("peak", reduce(y, Reduction::max, {0, 1}));
  const Plan planned = agreeing_plan(graph, dense(Strategy::automatic));
  EXPECT_EQ(planned.steps()[0].outputs.size(), 3) << planned;
}

TEST(Carried, BitsDoNotDependOnScheduleTileOrThreads) {
  const std::pair<Shape, Axes> forms[] = {
      {{17, 2101}, {0, 1}}, {{261, 257}, {0}}, {{2, 33'001}, {1}}, {{30, 300}, {1}}};
  for (const auto& [shape, axes] : forms) {
    const Graph graph = jacobi_with_residual(shape, Reduction::sum, axes);
    const std::vector<Floats> expected = outputs_of(plan(graph, {.threads = 1}));
    for (const Strategy strategy : all_strategies) {
      for (const Shape& tile : {Shape{}, Shape{1, 1}, Shape{7, 1500}}) {
        EXPECT_TRUE(outputs_of(plan(graph, dense(strategy, tile))) == expected) << tile;
      }
    }
  }
}

TEST(Carried, ASchedulesEntryForTheResultTilesTheReduction) {
  const Graph graph = jacobi_with_residual({301, 2101}, Reduction::sum, {0, 1});
  const Plan planned = plan(graph, {.schedule = {.groups = {{"residual", {15, 1000}}}}});
  EXPECT_EQ(planned.steps()[0].tile, (Shape{16, 1024}));
  const Plan again = plan(graph, {.schedule = planned.schedule()});
  EXPECT_EQ(again.schedule(), planned.schedule());
  EXPECT_EQ(again.workspace_bytes(), planned.workspace_bytes());
}

TEST(Carried, ValidityAndDemandAreThoseOfWholeSequences) {
  Graph graph;
  const Value x = graph.input<float>("x", {3000, 100}, {.valid = Box{{0, 3000}, {10, 90}}});
  const Value sums = reduce(x * 2, Reduction::sum, {0});
  graph.output("y", slice(sums, {{5, 50}}));
  const Plan planned = agreeing_plan(graph, dense(Strategy::automatic));
  EXPECT_EQ(planned.valid(sums).boxes(), (std::vector{Box{{10, 90}}}));
  EXPECT_EQ(planned.tensor(x).required, (Box{{0, 3000}, {5, 50}}));
  EXPECT_EQ(planned.tensor(x).padding, (Padding{{0, 0}, {0, 0}}));
}

// For each channel, the sum of the steps between neighbours in a row, and the first greatest.
Kernel variation_kernel(const Shape& shape) {
  const auto write = [&](DType type) { return Write{type, {shape[2]}}; };
  return {.name = "variation",
          .reads = {{relative({{0, 1}, {0, 0}}), Border::edge()}},
          .writes = {write(DType::f32), write(DType::f32)},
          .domain = shape,
          .run = on_views(
              [](View<float> sum, View<float> peak, View<const float> in, const Call& call) {
                for (auto c : call.tile[2]) {
                  sum(c) = peak(c) = 0;
                  for (auto y : call.tile[0]) {
                    for (auto x : call.tile[1]) {
                      const float step = std::abs(in(y, x + 1, c) - in(y, x, c));
                      sum(c) += step;
                      peak(c) = std::max(peak(c), step);
                    }
                  }
                }
              }),
          .merge = on_views([](View<float> sum, View<float> peak, View<const float> next_sum,
                               View<const float> next_peak) {
            for (auto c : sum.box()[0]) {
              sum(c) += next_sum(c);
              peak(c) = std::max(peak(c), next_peak(c));
            }
          })};
}

Graph variation_graph(const Shape& shape, const Shape& block = {}) {
  Graph graph;
  Kernel kernel = variation_kernel(shape);
  kernel.options.block = block;
  for (const Value& result : apply(kernel, {graph.input<float>("x", shape) * 0.5})) {
    graph.output(result);
  }
  return graph;
}

TEST(CarriedKernel, GivesWhatOneLoopGives) {
  const Shape shape = {45, 701, 3};
  const Floats x = some_floats(shape);
  std::vector<Floats> expected(2, Floats(3));
  for (std::size_t i = 0; i < x.size(); ++i) {
    const float step = i / 3 % 701 == 700 ? 0 : std::abs(x[i + 3] - x[i]) / 2;
    expected[0][i % 3] += step;  // Exactly, as halves below 2^23.
    expected[1][i % 3] = std::max(expected[1][i % 3], step);
  }
  for (const Shape& block : {Shape{}, Shape{7, 100, 0}, Shape{1, 0, 0}, Shape{0, 0, 0}}) {
    const Graph graph = variation_graph(shape, block);
    for (const Strategy strategy : all_strategies) {
      for (const Shape& tile : {Shape{}, Shape{20, 300, 2}}) {
        EXPECT_EQ(outputs_of(plan(graph, dense(strategy, tile))), expected) << block << tile;
      }
    }
  }
}

TEST(CarriedKernel, PassesCheckedMode) {
  const Graph graph = variation_graph({9, 50, 3}, {4, 16, 0});
  EXPECT_EQ(outputs_of(plan(graph, {.checked = true})), outputs_of(plan(graph)));
}

TEST(CarriedKernel, FusesWithItsProducer) {
  EXPECT_LT(plan(variation_graph({3072, 5120, 3}), {.threads = 2}).workspace_bytes(),
            two_mebibytes);
}

TEST(CarriedKernel, MergesBlocksInRowMajorOrder) {
  Graph graph;
  const Kernel corners = {
      .reads = {Read{}},
      .writes = {{DType::i64, {}}},
      .domain = Shape{5, 7},
      .options = {.block = {3, 3}},
      .run =
          [](const Call& call) {
            call.out<std::int64_t>()() = call.tile[0].lo + call.tile[1].lo / 3 + 1;
          },
      .merge = on_views([](View<std::int64_t> all, View<const std::int64_t> next) {
        all() = 10 * all() + next();
      })};
  graph.output(apply(corners, {graph.input<std::int64_t>("x", {5, 7})})[0]);
  EXPECT_EQ(
      run_graph<std::int64_t>(graph, {ramp<std::int64_t>({5, 7})}, dense(Strategy::fused, {1, 1})),
      std::vector<std::int64_t>{123456});
}

TEST(CarriedKernel, RefusesWhatDoesNotFitAReduction) {
  Graph graph;
  const Value x = graph.input<float>("x", {40, 50, 3});
  const auto refuses = [&](const char* words, const auto& change) {
    Kernel kernel = variation_kernel(x.shape());
    change(kernel);
    return throws(ErrorCode::invalid_argument, {"variation", words}, [&] { apply(kernel, {x}); });
  };
  EXPECT_TRUE(refuses("a merge", [](Kernel& k) { k.merge = nullptr; }));
  EXPECT_TRUE(refuses("needs a domain", [](Kernel& k) { k.domain.reset(); }));
  EXPECT_TRUE(refuses("no step", [](Kernel& k) { k.options.step = {8, 1}; }));
  EXPECT_TRUE(refuses("alignment", [](Kernel& k) { k.options.alignment = 64; }));
  EXPECT_TRUE(refuses("not reduced", [](Kernel& k) { k.options.block = {8, 8}; }));
  EXPECT_TRUE(refuses("negative", [](Kernel& k) { k.options.block = {-8, 0}; }));
}

}  // namespace
}  // namespace mullion::test
