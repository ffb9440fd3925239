#include "mullion/scheduler/model/strips.h"

#include <gtest/gtest.h>

#include <numeric>
#include <vector>

#include "mullion/core/detail/walk.h"
#include "mullion/mullion.h"
#include "tests/scheduler/float_run.h"
#include "tests/support/allocations.h"

namespace mullion::test {
namespace {

using detail::choose_interior;

Box interior_of(const Box& tile, const Box& inside, int element) {
  const detail::Compute any_steps{.step = Index::filled(tile.rank(), 1),
                                  .unsplit = PerAxis<bool>::filled(tile.rank(), false)};
  return choose_interior(tile, inside, any_steps, element);
}

TEST(Strips, TheInteriorIsCutAtCacheLines) {
  EXPECT_EQ(interior_of({{0, 32}, {0, 256}}, {{1, 99}, {1, 255}}, 4), (Box{{1, 32}, {16, 240}}));
  EXPECT_EQ(interior_of({{8, 40}, {64, 320}}, {{2, 38}, {2, 400}}, 4), (Box{{8, 38}, {64, 320}}));
  // 16 pixels of 12 bytes are three lines.
  EXPECT_EQ(interior_of({{0, 8}, {0, 160}, {0, 3}}, {{0, 8}, {2, 158}, {0, 3}}, 4),
            (Box{{0, 8}, {16, 144}, {0, 3}}));
}

TEST(Strips, ASmallOrNarrowTileIsLeftWhole) {
  for (const Box& tile : {Box{{0, 500}, {0, 64}}, Box{{0, 3}, {0, 256}}, Box{{0, 1}, {0, 9000}}}) {
    EXPECT_EQ(interior_of(tile, {{1, 999}, {1, 9999}}, 4), tile);
  }
}

TEST(Strips, ThePartsCoverTheTileOnce) {
  const Box tile = {{2, 7}, {0, 4}, {1, 9}};
  for (const Box& interior : {tile, Box{{3, 5}, {1, 3}, {2, 4}}, Box{{2, 6}, {0, 4}, {5, 9}}}) {
    std::vector<Box> parts;
    detail::for_each_part(tile, interior, [&](const Box& part) { parts.push_back(part); });
    std::int64_t covered = 0;
    for (std::size_t k = 0; k < parts.size(); ++k) {
      EXPECT_TRUE(contains(tile, parts[k]));
      covered += volume(parts[k]);
      for (std::size_t j = 0; j < k; ++j) EXPECT_TRUE(is_empty(intersect(parts[j], parts[k])));
    }
    EXPECT_EQ(covered, volume(tile));
  }
}

constexpr float strip_fill = 3;

// The element that a border gives for an index, which is less than one extent outside.
float bordered(const Floats& values, const Shape& shape, const Index& index, Mode mode) {
  std::int64_t at = 0;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    const std::int64_t n = shape[axis];
    std::int64_t i = index[axis];
    if (i < 0 || i >= n) {
      if (mode == Mode::constant) return strip_fill;
      if (mode == Mode::edge) i = i < 0 ? 0 : n - 1;
      if (mode == Mode::reflect) i = i < 0 ? -i : 2 * n - 2 - i;
      if (mode == Mode::wrap) i = (i + n) % n;
    }
    at = at * n + i;
  }
  return values[at];
}

struct StripCase {
  Shape shape;
  Shape size;
  Shape strides;
  std::vector<Shape> tiles;
};

// Weight k is k + 1, and the anchor is the middle of the window.
Floats weighted_sums(const StripCase& test, const Shape& result, Mode mode) {
  const Floats input = some_floats(test.shape);
  Floats sums;
  detail::for_each_index(box_of(result), [&](const Index& index) {
    float sum = 0;
    float weight = 0;
    detail::for_each_index(box_of(test.size), [&](Index tap) {
      for (int a = 0; a < tap.rank(); ++a) tap[a] += index[a] * test.strides[a] - test.size[a] / 2;
      sum += ++weight * bordered(input, test.shape, tap, mode);
    });
    sums.push_back(sum);
  });
  return sums;
}

TEST(Strips, WideTilesAtTheEdgesMeetTheDefinition) {
  const StripCase cases[] = {
      {{45, 720}, {3, 3}, {1, 1}, {{}, {12, 720}, {16, 240}}},
      {{30, 1203}, {2, 5}, {1, 2}, {{}, {7, 602}}},
      {{24, 208, 3}, {3, 3, 1}, {1, 1, 1}, {{}, {8, 208, 3}}},
      {{10, 14, 176}, {3, 2, 3}, {1, 1, 1}, {{}, {3, 7, 176}}},
  };
  for (const StripCase& test : cases) {
    for (const Mode mode : {Mode::constant, Mode::edge, Mode::reflect, Mode::wrap}) {
      std::vector<double> weights(volume(test.size));
      std::iota(weights.begin(), weights.end(), 1);
      Graph graph;
      const Border border = mode == Mode::constant ? Border::constant(strip_fill) : Border{{mode}};
      const Value y = stencil(graph.input<float>("x", test.shape), test.size, weights, border,
                              {.strides = test.strides});
      graph.output("y", y);
      const Floats expected = weighted_sums(test, y.shape(), mode);
      for (const Shape& tile : test.tiles) {
        EXPECT_TRUE(outputs_of(plan(graph, dense(Strategy::automatic, tile)))[0] == expected)
            << test.shape << " in tiles of " << tile << " under " << mode;
      }
    }
  }
}

// Tiles of 5 x 33 are too small for strips, and so are staged whole.
TEST(Strips, SlidingGroupsAndProductsAgreeWithStagedTiles) {
  Graph graph;
  const Value a = graph.input<float>("a", {70, 512});
  const Value b = graph.input<float>("b", {70, 512});
  const std::vector<double> ones(9, 1);
  const Value sums = stencil(a * b, {3, 3}, ones, Border::reflect());
  const Value mixed = stencil((sums + a) * b, {3, 3}, ones, Border::edge());
  graph.output("y", pool(mixed, Reduction::max, {3, 3}, Border::constant(1)));
  const std::vector<Floats> expected = outputs_of(plan(graph, dense(Strategy::stepwise, {5, 33})));
  for (const Shape& tile : {Shape{8, 512}, Shape{16, 256}, Shape{70, 512}}) {
    for (const bool slide : {false, true}) {
      PlanOptions options = dense(Strategy::fused);
      options.schedule.groups = {{.tensor = "y", .tile = tile, .slide = slide}};
      options.caches = {.l1 = 8 << 10, .l2 = 256 << 10};  // So that tiles fetch ahead.
      options.threads = 1;
      const Plan planned = plan(graph, options);
      FloatRun run(planned);
      Executor executor(planned);
      const std::int64_t allocations = allocations_made_here();
      for (int turn = 0; turn < 2; ++turn) executor.run(run.bound_inputs, run.bound_outputs);
      EXPECT_EQ(allocations_made_here(), allocations);
      EXPECT_TRUE(run.outputs == expected) << planned;
    }
  }
}

}  // namespace
}  // namespace mullion::test
