// Moves that merge axes, between kernels.
#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "tests/support/run.h"

namespace mullion::test {
namespace {

// So that small tensors count as large.
constexpr Caches tiny_caches = {.l1 = 512, .l2 = 2048, .l3 = 8192};

Value row_sums(const Value& x) { return stencil(x, {3, 1}, {1, 2, 4}, Border::reflect()); }

// [4, H, W] to [2 H, 2 W].
Value pixel_shuffle(const Value& x) {
  const Shape shape = x.shape();
  const Value cells = transpose(reshape(x, {2, 2, shape[1], shape[2]}), {2, 0, 3, 1});
  return reshape(cells, {2 * shape[1], 2 * shape[2]});
}

TEST(Phases, APixelShuffleBetweenKernelsIsNotStored) {
  const auto workspace = [](std::int64_t height) {
    Graph graph;
    graph.output(row_sums(pixel_shuffle(row_sums(graph.input<float>("x", {4, height, 1000})))));
    return plan(graph, {.threads = 1, .caches = {32 << 10, 1 << 20, 8 << 20}}).workspace_bytes();
  };
  EXPECT_LT(workspace(4000), 2 << 20);
  EXPECT_LT(workspace(40000), 2 << 20);
}

// Two images of cells go through random flips, pads and a transposition, and are merged to 3 axes.
Value random_merge(const Value& x, std::mt19937& random) {
  Value cells = reshape(x, {2, 2, 3, 21, 18});
  const int axis = static_cast<int>(random() % 5);
  if (random() % 3 == 0) cells = slice(cells, {{.step = -1}}, {axis});
  if (random() % 3 == 0) {
    const Border border = random() % 2 == 0 ? Border::constant(7) : Border::reflect();
    cells = pad(cells, {{1, 0}}, {.axes = {axis}, .border = border});
  }
  Axes perm = {0, 1, 2, 3, 4};
  std::shuffle(perm.begin(), perm.end(), random);
  cells = transpose(cells, perm);
  const Shape from = cells.shape();
  const std::int64_t first = random() % 2 == 0 ? from[0] : 1;
  const Value merged = reshape(cells, {first, -1, from[3] * from[4]});
  return random() % 3 == 0 ? slice(merged, {{3, -2}}) : merged;
}

TEST(Phases, GiveTheValuesOfAStoredMove) {
  std::mt19937 random(1);
  const Shape shape = {12, 21, 18};
  const std::vector<float> x = ramp<float>(shape);
  for (int trial = 0; trial < 150; ++trial) {
    Graph graph;
    graph.output(row_sums(random_merge(row_sums(graph.input<float>("x", shape)), random)));
    const std::vector<float> expected =
        run_graph<float>(graph, {x}, {.schedule = {Strategy::stepwise}});
    for (const Schedule& schedule :
         {Schedule{}, Schedule{Strategy::fused, {3, 7}}, Schedule{Strategy::fused, {4, 12}}}) {
      ASSERT_EQ(run_graph<float>(graph, {x}, {.schedule = schedule, .caches = tiny_caches}),
                expected)
          << "trial " << trial;
    }
  }
}

}  // namespace
}  // namespace mullion::test
