// The forms that an expression's loop can take, each on the sizes and strides at its limits. The
// values are small whole numbers, so sums are exact in any order.
#include <gtest/gtest.h>

#include <algorithm>

#include "mullion/mullion.h"
#include "tests/support/random.h"
#include "tests/support/run.h"
#include "tests/support/targets.h"

namespace mullion::test {
namespace {

std::vector<float> small_numbers(std::int64_t count) {
  Random random(count);
  std::vector<float> values(count);
  for (float& value : values) value = static_cast<float>(random.between(1, 99));
  return values;
}

PlanOptions generated(const Shape& tile = {}) {
  return {.schedule = {Strategy::fused, tile},
          .threads = 1,
          .layout = Layout::any,
          .codegen = Codegen::on};
}

// The pixels lie `pitch` elements apart, which is how they lie in a slice of more channels.
void expect_blur_of_pixels(std::int64_t channels, std::int64_t pitch, const Shape& tile) {
  constexpr std::int64_t width = 90;
  const std::vector<double> weights = {1, 2, 4, 8, 16, 32, 64};
  Graph graph;
  const Value x = graph.input<float>("x", {2, width, channels});
  // The kernel after it keeps the stencil's result in scratch, whose pixels are those of the tile.
  const Value blurred = stencil(x, {7}, weights, Border::edge(), {.axes = {1}});
  graph.output("y", apply<float>("copy", reads(blurred),
                                 [](View<float> to, View<const float> from) { copy(to, from); }));
  const std::vector<float> in = small_numbers(2 * width * pitch);
  std::vector<float> out(2 * width * channels);
  Executor(plan(graph, generated(tile)))
      .run({View<const float>(in.data(), x.shape(), {width * pitch, pitch, 1})},
           {View<float>(out.data(), x.shape())});
  for (std::int64_t at = 0; at < std::ssize(out); ++at) {
    const std::int64_t row = at / channels / width;
    double sum = 0;
    for (std::int64_t k = 0; k < 7; ++k) {
      const auto column = std::clamp<std::int64_t>(at / channels % width + k - 3, 0, width - 1);
      sum += weights[k] * in[(row * width + column) * pitch + at % channels];
    }
    ASSERT_EQ(out[at], sum) << at << " of " << channels << " in " << pitch << ", tile " << tile;
  }
}

TEST(LoopForms, TapsAlongPixelsHoldWhenATileOrAViewHasOnlySomeChannels) {
  for_each_target([] {
    for (const std::int64_t channels : {2, 3, 5, 15}) {
      for (const Shape& tile : {Shape{}, Shape{20, channels}, Shape{20, channels - 1}}) {
        expect_blur_of_pixels(channels, channels, tile);
        expect_blur_of_pixels(channels, channels + 1, tile);
      }
    }
  });
}

TEST(LoopForms, SeveralVectorsInATurnGiveTheInterpretersBitsAtEveryWidth) {
  for_each_target([] {
    for (std::int64_t width = 55; width < 200; width += 3) {
      Graph graph;
      const Value x = graph.input<float>("x", {3, width});
      const Value star = stencil(x, {3, 3}, {0, 1, 0, 2, 3, 5, 0, 7, 0}, Border::reflect());
      graph.output("y", pow(star + iota(graph, x.shape(), 1, DType::f32), 0.3F));
      const std::vector<float> in = small_numbers(3 * width);
      ASSERT_EQ(run_graph<float>(graph, {in}, generated()),
                run_graph<float>(graph, {in}, {.codegen = Codegen::off}))
          << width;
    }
  });
}

TEST(LoopForms, SeveralVectorsInATurnComputeEachElementOnceInPlace) {
  for (const std::int64_t width : {64, 120, 127, 500}) {
    Graph graph;
    graph.output("y", pow(graph.input<float>("x", {width}, {.donate = true}), 0.3F));
    std::vector<float> values = small_numbers(width);
    const std::vector<float> expected =
        run_graph<float>(graph, {values}, {.codegen = Codegen::off});
    const View<float> both(values.data(), {width});
    Executor(plan(graph, generated())).run({both}, {both});
    EXPECT_EQ(values, expected) << width;
  }
}

TEST(LoopForms, ALongChainAndAStarTakeSeveralVectorsAndAShortRowNarrowerOnes) {
  const auto code = [](const Shape& shape, const auto& op) {
    Graph graph;
    graph.output("y", op(graph.input<float>("x", shape)));
    return plan(graph, {.target = Target{InstructionSet::avx512}}).code();
  };
  const auto star = [](const Value& x) {
    return stencil(x, {3, 3}, {0, 1, 0, 2, 3, 5, 0, 7, 0}, Border::edge());
  };
  const auto npos = std::string::npos;
  EXPECT_NE(code({4096}, [](const Value& x) { return pow(x, 0.3F); }).find("4 at a time"), npos);
  EXPECT_EQ(code({4096}, [](const Value& x) { return x * x; }).find("at a time"), npos);
  EXPECT_NE(code({64, 512}, star).find("vpermt2d"), npos);
  EXPECT_NE(code({64, 14}, star).find("code for avx2"), npos);
}

template <class T>
void expect_lookups(std::int64_t entries, std::int64_t stride) {
  const std::int64_t count = entries + 40;
  Graph graph;
  const Value table = graph.input<T>("table", {entries});
  graph.output("y", sample(table, {graph.input<std::int32_t>("at", {count}) - 20}));
  std::vector<T> values(entries * stride);
  for (std::size_t k = 0; k < values.size(); ++k) values[k] = static_cast<T>(k * 37 % 251);
  std::vector<std::int32_t> at = ramp<std::int32_t>({count});
  std::vector<T> out(count);
  Executor(plan(graph, generated()))
      .run({View<T>(values.data(), {entries}, {stride}), View<std::int32_t>(at.data(), {count})},
           {View<T>(out.data(), {count})});
  for (std::int64_t i = 0; i < count; ++i) {
    ASSERT_EQ(out[i], values[std::clamp<std::int64_t>(i - 20, 0, entries - 1) * stride])
        << i << " of " << entries << ", " << stride << " apart";
  }
}

TEST(LoopForms, SmallTablesGiveEveryEntryWhetherOrNotTheyAreDense) {
  for_each_target([] {
    for (const std::int64_t bytes : {64, 128, 192, 256, 320, 500, 768, 1024, 1088}) {
      for (const std::int64_t stride : {1, 3}) {
        expect_lookups<std::uint8_t>(bytes, stride);
        expect_lookups<std::int16_t>(bytes / 2, stride);
        expect_lookups<float>(bytes / 4, stride);
      }
    }
  });
}

TEST(LoopForms, BinningThroughAReshapeIsOneKernel) {
  constexpr std::int64_t width = 70;
  Graph graph;
  const Value x = graph.input<float>("x", {6, 4 * width});
  graph.output("y", reduce(reshape(x * 2.0F, {2, 3, width, 4}), Reduction::sum, {1, 3}));
  const Plan planned = plan(graph, generated());
  ASSERT_EQ(planned.steps().size(), 1);
  EXPECT_EQ(planned.steps()[0].stages.size(), 1);

  const std::vector<float> in = small_numbers(volume(x.shape()));
  std::vector<float> expected(2 * width);
  for (std::int64_t at = 0; at < std::ssize(in); ++at)
    expected[at / (4 * width) / 3 * width + at % (4 * width) / 4] += 2 * in[at];
  EXPECT_EQ(run_graph<float>(graph, {in}, generated()), expected);
}

TEST(LoopForms, AReductionOfStackedPlanesReadsThemWhereTheyLie) {
  constexpr std::int64_t width = 100;
  constexpr int planes = 7;
  Graph graph;
  const Value x = graph.input<float>("x", {1, width + planes});
  std::vector<Value> moved;
  moved.reserve(planes);
  for (int k = 0; k < planes; ++k) moved.push_back(slice(x, {{k, k + width}}) * (k + 1));
  graph.output("y", reduce(concat(moved, 0), Reduction::max, {0}));
  const Plan planned = plan(graph, generated());
  EXPECT_EQ(planned.steps().size(), 1);
  EXPECT_EQ(planned.steps()[0].stages.size(), 1);

  const std::vector<float> in = small_numbers(width + planes);
  std::vector<float> expected(width);
  for (std::int64_t i = 0; i < width; ++i) {
    for (int k = 0; k < planes; ++k)
      expected[i] = std::max(expected[i], in[i + k] * static_cast<float>(k + 1));
  }
  EXPECT_EQ(run_graph<float>(graph, {in}, generated()), expected);
}

TEST(LoopForms, TwoPixelsAreJoinedInOneKernel) {
  Graph graph;
  const Value x = graph.input<float>("x", {100, 3});
  graph.output("y", concat({x + 1.0F, x * 2.0F}, 1));
  EXPECT_EQ(plan(graph, generated()).steps().size(), 1);

  const std::vector<float> in = small_numbers(300);
  std::vector<float> expected(600);
  for (std::size_t at = 0; at < in.size(); ++at) {
    expected[at / 3 * 6 + at % 3] = in[at] + 1;
    expected[at / 3 * 6 + at % 3 + 3] = in[at] * 2;
  }
  EXPECT_EQ(run_graph<float>(graph, {in}, generated()), expected);
}

}  // namespace
}  // namespace mullion::test
