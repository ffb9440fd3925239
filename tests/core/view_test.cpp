#include "mullion/core/view.h"

#include <gtest/gtest.h>

#include <numeric>
#include <vector>

#include "tests/support/errors.h"

namespace mullion::test {
namespace {

static_assert(std::is_convertible_v<View<int>, View<const int>>);
static_assert(!std::is_convertible_v<View<const int>, View<int>>);
static_assert(!std::is_convertible_v<View<int>, View<const float>>);

// Element (y, x) holds 10 y + x.
class ViewOfGrid : public ::testing::Test {
 protected:
  ViewOfGrid() { std::iota(values.begin(), values.end(), 0); }

  std::vector<int> values = std::vector<int>(80);
  View<int> grid{values.data(), {8, 10}};
};

TEST_F(ViewOfGrid, TilesAndRowsNestAndCountFromTheirOwnCorner) {
  const View<int> row = grid.tile({1, 2}, {6, 7}).tile({2, 1}, {3, 4}).row(1);
  EXPECT_EQ(row.data(), &grid(4, 3));
  EXPECT_EQ(row.box(), (Box{{4, 5}, {3, 7}}));
  EXPECT_EQ(*row.scalar({0, 2}).data(), 45);
}

TEST_F(ViewOfGrid, IndicesAndCropsStayInTheTensorsCoordinates) {
  const View<int> part = grid.tile({1, 2}, {6, 7}).crop({{3, 5}, {4, 9}});
  EXPECT_EQ(*part.data(), 34);
  EXPECT_EQ(part(4, 8), 48);
  EXPECT_EQ(part.at({3, 5}), 35);
}

TEST_F(ViewOfGrid, RefusesToLeaveItselfByOneElement) {
  const View<int> part = grid.tile({1, 2}, {3, 4});
  constexpr auto code = ErrorCode::out_of_range;
  EXPECT_EQ(part.tile({0, 0}, {3, 4}).box(), part.box());
  EXPECT_TRUE(throws(code, {"axis 1"}, [&] { part.tile({0, 1}, {3, 4}); }));
  EXPECT_TRUE(throws(code, {"axis 0"}, [&] { part.tile({-1, 0}, {1, 1}); }));
  EXPECT_TRUE(throws(code, {"row 3"}, [&] { part.row(3); }));
  EXPECT_TRUE(throws(code, {"row -1"}, [&] { part.row(-1); }));
  EXPECT_TRUE(throws(code, {"axis 1"}, [&] { part.scalar({0, 4}); }));
  EXPECT_TRUE(throws(code, {"[0, 2)", "axis 0"}, [&] { part.crop({{0, 2}, {2, 3}}); }));
  EXPECT_TRUE(throws(code, {"axis 1"}, [&] { part.crop({{1, 2}, {2, 7}}); }));
  EXPECT_TRUE(throws(code, {"[4, 2]", "axis 0"}, [&] { part.at({4, 2}); }));
  EXPECT_TRUE(throws(code, {"axis 1"}, [&] { part.at({1, 1}); }));
  EXPECT_TRUE(throws(ErrorCode::invalid_argument, {"rank 1"}, [&] { part.at({1}); }));
}

TEST_F(ViewOfGrid, PartsKeepTypeQuantisationAndConstness) {
  const Type type(DType::i32, {0.5, 3});
  const AnyView part = AnyView(values.data(), type, {8, 10}).read_only().row(2).scalar({0, 1});
  EXPECT_EQ(part.type(), type);
  EXPECT_EQ(View<const int>(part).type(), type);
  constexpr auto code = ErrorCode::invalid_argument;
  EXPECT_TRUE(throws(code, {"read-only"}, [&] { return View<int>(part); }));
  EXPECT_TRUE(throws(code, {"read-only"}, [&] { View<const int>(grid).mutable_data(); }));
  EXPECT_TRUE(throws(code, {"i32", "f32"}, [&] { return View<const float>(part); }));
}

TEST_F(ViewOfGrid, CopiesThroughNegativeAndZeroStrides) {
  std::vector<int> result(6);
  copy(View(result.data(), {2, 3}), View(&grid(7, 9), {2, 3}, {-1, -10}));
  EXPECT_EQ(result, (std::vector{79, 69, 59, 78, 68, 58}));
  copy(View(result.data(), {2, 3}), View(&grid(1, 0), {2, 3}, {0, 1}));
  EXPECT_EQ(result, (std::vector{10, 11, 12, 10, 11, 12}));
  copy(View(result.data(), {}), View(&grid(5, 5), {}));
  EXPECT_EQ(result[0], 55);
  EXPECT_TRUE(throws(ErrorCode::invalid_argument, {"i32[8, 10]", "i32[6]"},
                     [&] { copy(View(result.data(), {6}), grid); }));
}

TEST(View, IsNotCopiedOverAPartOfItself) {
  std::vector<int> values = {1, 2, 3, 4};
  const View all(values.data(), {4});
  EXPECT_TRUE(throws(ErrorCode::invalid_argument, {"overlaps"},
                     [&] { copy(all, View(&values[3], {4}, {-1})); }));
  copy(all, all);
  EXPECT_EQ(values, (std::vector{1, 2, 3, 4}));
  copy(View(values.data(), {2}, {2}), View(&values[1], {2}, {2}));
  EXPECT_EQ(values, (std::vector{2, 2, 4, 4}));
}

TEST(View, RefusesMemoryThatCannotBeAddressed) {
  float one = 0;
  EXPECT_TRUE(
      throws(ErrorCode::invalid_argument, {"null"}, [] { return View<float>(nullptr, {1}); }));
  EXPECT_TRUE(
      throws(ErrorCode::limit, {}, [&] { return View(&one, {3}, {std::int64_t{1} << 61}); }));
  EXPECT_TRUE(throws(ErrorCode::invalid_argument, {"strides"}, [&] {
    return View(&one, {1, 1}, {1});
  }));
  EXPECT_EQ(View<float>(nullptr, {0, 3}).shape(), (Shape{0, 3}));
}

}  // namespace
}  // namespace mullion::test
