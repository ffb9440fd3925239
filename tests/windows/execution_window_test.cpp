#include "mullion/windows/execution_window.h"

#include <gtest/gtest.h>

#include "tests/support/errors.h"
#include "tests/windows/definitions.h"

namespace mullion::test {
namespace {

const Read three_by_three = {relative({{-1, 1}, {-1, 1}})};

TEST(WindowArithmetic, AStepOfEightOverrunsThirteenRowsOfTwentySeven) {
  const Shape shape = {13, 27};
  const ExecutionWindow window(box_of(shape), {8});
  EXPECT_EQ(window.box(), (Box{{0, 13}, {0, 32}}));
  EXPECT_EQ(padding_needed(shape, window), (Padding{{0, 0}, {0, 5}}));
  EXPECT_EQ(padding_needed(shape, window, three_by_three), (Padding{{1, 1}, {1, 6}}));
  EXPECT_EQ(valid_region(shape, window, Region::all(shape), three_by_three),
            Region::of(shape, {{1, 12}, {1, 26}}));
}

TEST(WindowArithmetic, WithoutPaddingTheWindowShrinksToWholeSteps) {
  const Shape shape = {16, 16};
  const ExecutionWindow single(box_of(shape));
  const ExecutionWindow stepped(box_of(shape), {4});
  EXPECT_EQ(largest_window(shape, {}, single, three_by_three).box(), (Box{{1, 15}, {1, 15}}));
  const ExecutionWindow reduced = largest_window(shape, {}, stepped, three_by_three);
  EXPECT_EQ(reduced.box(), (Box{{1, 15}, {4, 12}}));
  EXPECT_EQ(valid_region(shape, reduced, Region::all(shape), three_by_three),
            Region::of(shape, reduced.box()));
}

TEST(WindowArithmetic, AStaticWindowPastTheTensorNeedsABorderOrAnOverread) {
  const Shape shape = {6, 10};
  const ExecutionWindow window(box_of(shape));
  const Padding excess = {{2, 1}, {1, 2}};
  const Read undefined = {fixed({{-2, 7}, {-1, 12}})};
  const Read bordered = {undefined.window, Border::constant()};
  const Read overreading = {.window = fixed(box_of(shape)), .overread = excess};
  for (const Read& read : {undefined, bordered, overreading}) {
    EXPECT_EQ(padding_needed(shape, window, read), excess);
  }
  EXPECT_TRUE(valid_region(shape, window, Region::all(shape), undefined).is_empty());
  EXPECT_TRUE(valid_region(shape, window, Region::all(shape), bordered).is_all());
  EXPECT_TRUE(valid_region(shape, window, Region::all(shape), overreading).is_all());
}

TEST(WindowArithmetic, TheLargestWindowHoldsJustTheStepsThatFit) {
  for (int seed = 0; seed < 1000; ++seed) {
    Random random(seed);
    const Shape domain = some_shape(random, 1, 14);
    const Shape shape = some_shape(random, 1, 14);
    const Read read = some_read(random, shape, domain);
    const Padding padding = {{random.between(0, 4), random.between(0, 4)}};
    const std::int64_t step = random.between(1, 4);
    const ExecutionWindow window(some_box(random, domain), {step});
    Box fitting = {{0, 0}};
    for (std::int64_t at = window.box()[0].lo; at < window.box()[0].hi; at += step) {
      const Box block = {{at, at + step}};
      const Box reach = grow(touched_by(read.window, shape, block), read.overread);
      if (contains(grow(box_of(shape), padding), reach)) fitting = hull(fitting, block);
    }
    ASSERT_EQ(largest_window(shape, padding, window, read).box(), fitting) << seed;
  }
}

TEST(ExecutionWindow, CountsStepsFromZeroAndNotFromTheDemand) {
  EXPECT_EQ(ExecutionWindow({{3, 9}, {-1, 16}}, {4, 8}).box(), (Box{{0, 12}, {-8, 16}}));
}

TEST(ExecutionWindow, SplitsIntoTilesOfWholeStepsInRowMajorOrder) {
  const ExecutionWindow window({{0, 2}, {1, 6}, {9, 45}}, {8});
  const Shape extents = {3, 10};
  std::vector<Box> expected;
  for (const Interval rows : {Interval{1, 4}, Interval{4, 6}}) {
    for (const Interval columns : {Interval{8, 24}, Interval{24, 40}, Interval{40, 48}}) {
      expected.push_back({{0, 2}, rows, columns});
    }
  }
  ASSERT_EQ(window.tile_count(extents), 6);
  for (int k = 0; k < 6; ++k) EXPECT_EQ(window.tile(extents, k), expected[k]);
  EXPECT_TRUE(throws(ErrorCode::out_of_range, {"tile 6"}, [&] { window.tile(extents, 6); }));
  EXPECT_EQ(ExecutionWindow({{0, 0}, {0, 5}}).tile_count({2, 2}), 0);
}

TEST(ExecutionWindow, RefusesStepsAndWindowsThatMakeNoSense) {
  const ExecutionWindow window({{0, 4}});
  constexpr auto code = ErrorCode::invalid_argument;
  EXPECT_TRUE(throws(code, {"step"}, [] { return ExecutionWindow({{0, 4}}, {0}); }));
  EXPECT_TRUE(throws(code, {"2 axes"}, [&] { padding_needed({4}, window, three_by_three); }));
  EXPECT_TRUE(throws(code, {"empty"}, [&] { padding_needed({4}, window, {relative({{1, 0}})}); }));
  EXPECT_TRUE(throws(ErrorCode::limit, {"overflows"},
                     [&] { padding_needed({4}, window, {blocks({std::int64_t{1} << 62})}); }));
}

}  // namespace
}  // namespace mullion::test
