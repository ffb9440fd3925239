#include "mullion/core/region.h"

#include <gtest/gtest.h>

#include <algorithm>

#include "mullion/core/detail/grid.h"
#include "mullion/core/detail/text.h"
#include "tests/core/masks.h"
#include "tests/support/errors.h"

namespace mullion::test {
namespace {

bool box_holds(const Box& box, const Index& index) { return contains(box, detail::box_at(index)); }

TEST(Region, CombinesAsSetsDo) {
  for (int seed = 0; seed < 300; ++seed) {
    Random random(seed);
    const Shape shape = some_shape(random, random.below(4), 6);
    const Box a = some_box(random, shape);
    const Box b = some_box(random, shape);
    const Box c = some_box(random, shape);
    const Region region =
        (Region::of(shape, a) | Region::of(shape, b)) & Region::of(shape, c).complement();
    ASSERT_TRUE(region.is_exact());
    ASSERT_TRUE(matches(region, [&](const Index& at) {
      return (box_holds(a, at) || box_holds(b, at)) && !box_holds(c, at);
    })) << seed;
  }
}

TEST(Region, ListsEachElementInOneBoxAndCoversOnlyWhatItHolds) {
  for (int seed = 0; seed < 300; ++seed) {
    Random random(seed);
    const Shape shape = some_shape(random, random.below(4), 6);
    const Region region = some_region(random, shape);
    const std::vector<Box> boxes = region.boxes();
    const Box asked = some_box(random, shape);
    std::int64_t count = 0;
    bool covered = true;
    detail::for_each_index(box_of(shape), [&](const Index& at) {
      const auto holds = [&](const Box& box) { return box_holds(box, at); };
      EXPECT_EQ(std::count_if(boxes.begin(), boxes.end(), holds), region.contains(at) ? 1 : 0);
      count += region.contains(at);
      covered &= region.contains(at) || !holds(asked);
    });
    ASSERT_EQ(region.volume(), count) << seed;
    ASSERT_EQ(region.is_empty(), count == 0) << seed;
    ASSERT_EQ(region.is_all(), count == volume(shape)) << seed;
    ASSERT_EQ(region.covers(asked), covered) << seed;
  }
}

TEST(Region, HasOneFormHoweverItWasMade) {
  const Shape shape = {6, 9};
  const Region joined = Region::of(shape, {{1, 5}, {2, 4}}) | Region::of(shape, {{1, 5}, {4, 7}});
  EXPECT_EQ(joined, Region::of(shape, {{1, 5}, {2, 7}}));
  EXPECT_NE(joined, Region::of(shape, {{1, 5}, {2, 8}}));
  EXPECT_EQ(detail::text(joined), "[1, 5) x [2, 7)");
  EXPECT_EQ(joined | joined.complement(), Region::all(shape));
  EXPECT_EQ(Region::of(shape, {{-3, 7}, {0, 100}}), Region::all(shape));
}

TEST(Region, OfOneBoxIsExactAtTheHighestRank) {
  const Box centre = Box::filled(max_rank, {1, 2});
  const Region region = Region::of(Shape::filled(max_rank, 3), centre);
  EXPECT_TRUE(region.is_exact());
  EXPECT_EQ(region.boxes(), std::vector<Box>{centre});
}

TEST(Region, HoldsNothingOutsideItsShape) {
  const Region all = Region::all({2, 3});
  EXPECT_FALSE(all.contains({2, 0}));
  EXPECT_FALSE(all.contains({0, -1}));
  EXPECT_FALSE(all.covers({{0, 2}, {0, 4}}));
  EXPECT_TRUE(throws(ErrorCode::invalid_argument, {"[2, 3]", "[3, 2]"}, [&] {
    return all & Region::all({3, 2});
  }));
}

TEST(Region, PastItsCapKeepsTheWideCellsAndSaysThatItIsNotExact) {
  const Mask mask = [](const Index& at) { return at[0] >= 10000 || at[0] % 2 == 0; };
  detail::Cuts cuts(1);
  for (const std::int64_t cut : Interval{0, 10001}) cuts[0].push_back(cut);
  const Region region = detail::RegionAccess::sample({12000}, cuts, [&](const Box& cell) {
    return cell[0].lo >= 10000 || (cell[0].extent() == 1 && mask({cell[0].lo}));
  });
  EXPECT_FALSE(region.is_exact());
  EXPECT_TRUE(matches(region, mask));
  EXPECT_TRUE(region.covers({{10000, 12000}}));
  EXPECT_FALSE((region & Region::all({12000})).is_exact());
}

}  // namespace
}  // namespace mullion::test
