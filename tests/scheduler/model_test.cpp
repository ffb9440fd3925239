// Footprints, prices and tilings, on targets that are stated here and not read from the machine.
#include <gtest/gtest.h>

#include "mullion/scheduler/model/move_loops.h"
#include "mullion/scheduler/model/staging.h"
#include "mullion/scheduler/model/tiling.h"
#include "mullion/windows/detail/pad_map.h"

namespace mullion::detail {
namespace {

constexpr Target small_core{InstructionSet::neon, 1, {32 << 10, 256 << 10, 4 << 20}};
constexpr Target large_core{InstructionSet::avx512, 1, {48 << 10, 2 << 20, 32 << 20}};

Access window_access(int rank, std::int64_t radius, std::int64_t scale = 1,
                     Mode mode = Mode::undefined) {
  Access access{{}, PerAxis<Mode>::filled(rank, mode), 0, Padding::filled(rank, {})};
  for (int axis = 0; axis < rank; ++axis)
    access.axes.push_back({axis, scale, -radius, 1, 2 * radius + 1});
  return access;
}

// A chain of f32 stencils from one stored tensor to another.
TilingRequest stencil_chain(const Shape& shape, int stages, std::int64_t radius) {
  const Box window = box_of(shape);
  TilingRequest request{{window, Shape::filled(shape.rank(), 1), shape}, {}, {}};
  Footprint indices = tile_footprint(window);
  request.loads.push_back({.kind = Load::Kind::stored, .footprint = indices, .element_size = 4});
  for (int stage = 1; stage <= stages; ++stage) {
    request.loads.push_back({.footprint = indices, .element_size = 4, .ns = 0.1});
    indices = touched(window_access(shape.rank(), radius), indices);
    request.loads.push_back({.kind = stage == stages ? Load::Kind::stored : Load::Kind::scratch,
                             .footprint = indices,
                             .halo = Index::filled(shape.rank(), 2 * radius),
                             .element_size = 4,
                             .accesses = 2});
  }
  return request;
}

Price price_of(const TilingRequest& request, const Shape& tile, const Target& target,
               int slide_axis = -1) {
  return price(request.loads, request.space.window, tile, slide_axis, target);
}

TEST(Footprint, OfAWindowIsTheTileScaledWithItsHalo) {
  const Footprint tile = tile_footprint(box_of({100, 200}));
  EXPECT_EQ(extents_of(touched(window_access(2, 2), tile), {8, 16}), (Shape{12, 20}));
  const Footprint strided = touched(window_access(2, 1, 2), tile);
  EXPECT_EQ(extents_of(strided, {8, 16}), (Shape{17, 33}));
  EXPECT_EQ(extents_of(touched(window_access(2, 3), strided), {8, 16}), (Shape{23, 39}));
}

TEST(Footprint, BoundsWhatEveryTileTouches) {
  for (const std::int64_t divisor : {1, 2, 3, 7}) {
    for (const std::int64_t scale : {1, 2, 5}) {
      Access access = window_access(1, 2, scale);
      access.axes[0].divisor = divisor;
      const Footprint footprint = touched(access, tile_footprint(box_of({60})));
      for (const std::int64_t extent : {1, 4, 9}) {
        std::int64_t largest = 0;
        for (std::int64_t lo = 0; lo + extent <= 60; ++lo) {
          const std::int64_t first = floor_div(scale * lo - 2, divisor);
          largest =
              std::max(largest, floor_div(scale * (lo + extent - 1) - 2, divisor) + 5 - first);
        }
        EXPECT_GE(extent_of(footprint[0], {extent}), largest);
        EXPECT_LE(extent_of(footprint[0], {extent}), largest + 1);
      }
    }
  }
}

TEST(Footprint, ThroughAWrapIsTheWholeAxis) {
  const auto need = [](Mode mode) {
    Compute compute;
    compute.reads = {window_access(1, 1, 1, mode)};
    const Node node{"blur", std::nullopt, {0}, {1}, compute};
    return extents_of(*need_of(node, 0, tile_footprint(box_of({500})), {500}, box_of({500})), {10});
  };
  EXPECT_EQ(need(Mode::edge), Shape{12});
  EXPECT_EQ(need(Mode::wrap), Shape{500});
}

TEST(Price, OfAStageIsItsCallsRowsAndIndices) {
  Target target = small_core;
  target.costs.call = 100;
  target.costs.row = 7;
  const Box window = box_of({64, 256});
  const Load stage{.footprint = tile_footprint(window), .element_size = 4, .ns = 0.5};
  EXPECT_DOUBLE_EQ(price({&stage, 1}, window, {8, 64}, -1, target).ns,
                   32 * 100 + 32 * 8 * 7 + 64 * 256 * 0.5);
  EXPECT_DOUBLE_EQ(least_ns({&stage, 1}, target), 64 * 256 * 0.5);
}

TEST(Price, CountsAHaloInEveryTileUnlessSlidingKeepsIt) {
  const Box window = box_of({64, 256});
  Load stage{.footprint = tile_footprint(window), .ns = 1};
  stage.footprint[0].hi = 2;
  EXPECT_DOUBLE_EQ(recomputed_ns(stage, window, {8, 256}, -1), 8 * 2 * 256);
  EXPECT_DOUBLE_EQ(recomputed_ns(stage, window, {8, 256}, 0), 0);
}

TEST(Price, CountsWhatATileKeepsInUse) {
  const Price found = price_of(stencil_chain({1000, 1000}, 2, 1), {10, 100}, small_core);
  EXPECT_DOUBLE_EQ(found.resident_bytes, 4 * (10 * 100 + 12 * 102 + 14 * 104));
}

TEST(Price, OfAByteRisesFromCacheToCache) {
  for (const Target& target : {small_core, large_core}) {
    const auto each = [&](double bytes) { return traffic_ns(bytes, target) / bytes; };
    EXPECT_DOUBLE_EQ(each(1000), target.costs.l1_byte);
    EXPECT_DOUBLE_EQ(each(1e9), target.costs.memory_byte);
    for (int shift = 10; shift < 30; ++shift)
      EXPECT_LE(each(1 << shift), each(2 << shift) * (1 + 1e-12));
  }
}

TEST(Price, OfANarrowColumnIsThatOfWholeCacheLines) {
  const auto ns = [](std::int64_t columns) {
    Load read{.kind = Load::Kind::stored,
              .footprint = tile_footprint(box_of({4096, 64})),
              .element_size = 4};
    return price({&read, 1}, box_of({4096, 64}), {64, columns}, -1, large_core).ns *
           static_cast<double>(columns);
  };
  EXPECT_NEAR(ns(1) / ns(16), 1, 0.15);
}

TEST(Price, OfAMoveIsThatOfItsInnermostLoop) {
  const Costs costs;
  const auto loops = [&](int source_axis, std::int64_t step) {
    std::vector<TensorInfo> tensors(2);
    tensors[0].type = tensors[1].type = DType::f32;
    tensors[0].shape = {4096, 4096};
    IndexMap map = identity_map({256, 256});
    map.products[0].axes[0].source_axis = 1 - source_axis;
    map.products[0].axes[1] = {source_axis, {{.count = 256, .step = step}}};
    const Node move{"move", std::nullopt, {0}, {1}, Move{{map}}};
    return move_loops(move, box_of({256, 256}), tensors, costs);
  };
  const double copying = 8 * costs.l1_byte;
  EXPECT_TRUE(loops(1, 1).keeps_rows);
  EXPECT_DOUBLE_EQ(loops(1, 1).ns, copying + costs.row / 256);
  EXPECT_FALSE(loops(1, 2).keeps_rows);
  EXPECT_DOUBLE_EQ(loops(1, 2).ns, copying + costs.shuffled_element);
  EXPECT_DOUBLE_EQ(loops(0, 1).ns, copying + costs.shuffled_element);
  EXPECT_DOUBLE_EQ(loops(1, 16).ns, copying + costs.gathered_element);
}

TEST(Tiling, FitsL2AndIsNearTheCheapestOfAllTiles) {
  for (const Target& target : {small_core, large_core}) {
    for (const int stages : {1, 3, 8}) {
      TilingRequest request = stencil_chain({2048, 4096}, stages, 1);
      request.slide = false;
      const Tiling tiling = choose_tiling(request, target);
      const auto l2 = static_cast<double>(target.caches.l2);
      EXPECT_LE(price_of(request, tiling.tile, target).resident_bytes, l2) << stages;
      for (std::int64_t rows = 1; rows <= 2048; rows *= 2) {
        for (std::int64_t columns = 1; columns <= 4096; columns *= 2) {
          const Price other = price_of(request, {rows, columns}, target);
          if (other.resident_bytes > l2) continue;
          EXPECT_LE(tiling.ns, 1.25 * other.ns)
              << stages << ": " << tiling.tile << rows << 'x' << columns;
        }
      }
    }
  }
}

TEST(Tiling, OutgrowsL2RatherThanDrownInHalos) {
  for (const Target& target : {small_core, large_core}) {
    for (const TilingRequest& request :
         {stencil_chain({256, 256, 256}, 1, 25), stencil_chain({4096, 4096}, 1, 500)}) {
      const Tiling tiling = choose_tiling(request, target);
      EXPECT_LT(price_of(request, tiling.tile, target).repeats, 12) << tiling.tile;
    }
  }
}

TEST(Tiling, SlidesUnderDeepHalosAndLeavesEveryThreadATile) {
  EXPECT_EQ(choose_tiling(stencil_chain({2048, 2048}, 12, 2), small_core).slide_axis, 0);
  Target many = large_core;
  many.threads = 16;
  const TilingRequest request = stencil_chain({256, 512}, 1, 1);
  EXPECT_GE(tile_count(request.space.window, choose_tiling(request, many).tile), 16);
}

TEST(Tiling, FollowsTheCostsOfItsTarget) {
  const TilingRequest request = stencil_chain({2048, 2048}, 3, 1);
  Target dear_calls = large_core;
  dear_calls.costs.call = 1e5;
  EXPECT_GT(volume(choose_tiling(request, dear_calls).tile),
            volume(choose_tiling(request, large_core).tile));
}

TEST(Staging, IsNeededForWhatTheKernelAsksAndTheMemoryLacks) {
  EXPECT_FALSE(is_staged(false, {}, {}));
  EXPECT_TRUE(is_staged(false, {}, {.inside = false, .unit_rows = true, .aligned = true}));
  EXPECT_TRUE(is_staged(true, {}, {.unit_rows = false}));
  EXPECT_TRUE(is_staged(true, {64}, {.unit_rows = true}));
  EXPECT_FALSE(is_staged(true, {64}, {.unit_rows = true, .aligned = true}));
}

}  // namespace
}  // namespace mullion::detail
