#include "mullion/core/box.h"

#include <gtest/gtest.h>

#include <cmath>
#include <limits>
#include <vector>

#include "mullion/core/detail/math.h"
#include "mullion/core/detail/text.h"
#include "tests/support/errors.h"

namespace mullion::test {
namespace {

constexpr std::int64_t largest_extent = std::numeric_limits<std::int64_t>::max();

TEST(Interval, VisitsItsIndicesAndNoneIfItIsReversed) {
  std::vector<std::int64_t> seen;
  for (const std::int64_t i : Interval{-1, 2}) seen.push_back(i);
  for (const std::int64_t i : Interval{5, 3}) seen.push_back(i);
  EXPECT_EQ(seen, (std::vector<std::int64_t>{-1, 0, 1}));
  EXPECT_EQ((Interval{5, 3}).extent(), 0);
}

TEST(Box, OfRankZeroHoldsOneElement) {
  EXPECT_EQ(volume(Box{}), 1);
  EXPECT_FALSE(is_empty(Box{}));
  EXPECT_TRUE(contains(Box{}, Box{}));
}

TEST(Box, IntersectsAndHullsAxisByAxis) {
  const Box a = {{0, 4}, {2, 6}};
  const Box b = {{3, 9}, {-1, 3}};
  EXPECT_EQ(intersect(a, b), (Box{{3, 4}, {2, 3}}));
  EXPECT_EQ(hull(a, b), (Box{{0, 9}, {-1, 6}}));
  EXPECT_EQ(grow(a, {{1, 0}, {0, 3}}), (Box{{-1, 4}, {2, 9}}));
}

TEST(Box, ThatIsEmptyAddsNothingAndLiesInsideAnything) {
  const Box a = {{0, 4}, {2, 6}};
  const Box empty = {{50, 60}, {7, 7}};
  EXPECT_EQ(hull(a, empty), a);
  EXPECT_EQ(hull(empty, a), a);
  EXPECT_TRUE(contains(a, empty));
}

TEST(Box, ContainsItselfButNothingThatReachesOneFurther) {
  const Box a = {{0, 4}, {2, 6}};
  EXPECT_TRUE(contains(a, a));
  EXPECT_FALSE(contains(a, {{0, 5}, {2, 6}}));
  EXPECT_FALSE(contains(a, {{0, 4}, {1, 6}}));
}

TEST(Box, RefusesAnotherRank) {
  EXPECT_TRUE(throws(ErrorCode::invalid_argument, {"rank 1", "rank 2"}, [] {
    intersect(Box{{0, 1}}, Box{{0, 1}, {0, 1}});
  }));
}

TEST(Shape, RefusesNegativeExtentsOverflowAndANinthAxis) {
  EXPECT_TRUE(throws(ErrorCode::invalid_argument, {"axis 1", "negative"}, [] {
    volume(Shape{2, -1});
  }));
  EXPECT_TRUE(throws(ErrorCode::limit, {"overflows"}, [] { volume(Shape{largest_extent, 2}); }));
  EXPECT_TRUE(throws(ErrorCode::limit, {"overflows"}, [] { shape_of({{-2, largest_extent}}); }));
  EXPECT_TRUE(throws(ErrorCode::limit, {"rank 9"}, [] { Shape::filled(9, 1); }));
  EXPECT_EQ(volume(Shape{largest_extent, largest_extent, 0}), 0);
}

TEST(Box, PrintsAsHalfOpenIntervals) {
  EXPECT_EQ(detail::text(Box{{1, 12}, {-1, 26}}), "[1, 12) x [-1, 26)");
  EXPECT_EQ(detail::text(Padding{{1, 1}, {0, 6}}), "[[1, 1], [0, 6]]");
  EXPECT_EQ(detail::text(Shape{2, 3000}), "[2, 3000]");
}

TEST(Division, RoundsAsItDoesOnRealNumbers) {
  for (int a = -20; a <= 20; ++a) {
    for (int b = 1; b <= 7; ++b) {
      const double quotient = static_cast<double>(a) / b;
      EXPECT_EQ(detail::floor_div(a, b), std::floor(quotient));
      EXPECT_EQ(detail::ceil_div(a, b), std::ceil(quotient));
      EXPECT_EQ(detail::floor_mod(a, b), a - b * std::floor(quotient));
    }
  }
}

}  // namespace
}  // namespace mullion::test
