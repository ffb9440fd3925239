#include "mullion/core/tensor.h"

#include <gtest/gtest.h>

#include <memory>
#include <utility>

#include "mullion/core/detail/walk.h"
#include "tests/support/errors.h"

namespace mullion::test {
namespace {

TEST(Tensor, GivesEachElementOfItsPaddingZeroedMemoryOfItsOwn) {
  Tensor tensor(DType::i16, {2, 3, 5}, {.padding = {{1, 0}, {2, 1}, {3, 4}}, .row_alignment = 16});
  const View<std::int16_t> all(tensor.padded_view());
  ASSERT_EQ(all.box(), (Box{{-1, 2}, {-2, 4}, {-3, 9}}));
  EXPECT_EQ(&all(0, 0, 0), tensor.view().data());
  detail::for_each_index(all.box(), [&](const Index& index) { EXPECT_EQ(all.at(index)++, 0); });
}

TEST(Tensor, AlignsElementZeroOfEveryRow) {
  for (const std::int64_t alignment : {4, 32, 64, 4096}) {
    Tensor tensor(DType::f32, {3, 5}, {.padding = {{1, 1}, {3, 0}}, .row_alignment = alignment});
    const View<float> all(tensor.padded_view());
    EXPECT_EQ(reinterpret_cast<std::uintptr_t>(&all(0, 0)) % 64, 0U);
    for (const std::int64_t y : all.box()[0]) {
      EXPECT_EQ(reinterpret_cast<std::uintptr_t>(&all(y, 0)) % alignment, 0U);
    }
  }
}

TEST(Tensor, IsDenseByDefaultAndMayBeEmptyOrAScalar) {
  EXPECT_EQ(Tensor(DType::u8, {2, 3, 5}).view().strides(), (Index{15, 5, 1}));
  EXPECT_EQ(Tensor(DType::u8, {0, 3}).shape(), (Shape{0, 3}));
  EXPECT_EQ(Tensor(DType::f64, {}).view<double>()(), 0);
}

TEST(Tensor, CopiesAViewDenselyFromItsCorner) {
  const int values[] = {0, 1, 2, 3, 4, 5};
  const Tensor copy = Tensor::copy_of(View(values, {2, 3}).crop({{0, 2}, {1, 3}}));
  EXPECT_EQ(copy.view().strides(), (Index{2, 1}));
  EXPECT_EQ(copy.view<int>()(1, 0), 4);
  EXPECT_FALSE(copy.view().is_writable());
}

TEST(Tensor, KeepsAdoptedMemoryAliveAcrossAMove) {
  auto owner = std::make_shared<float>(7);
  const std::weak_ptr<float> watcher = owner;
  const View<float> view(owner.get(), {1});
  Tensor first(view, std::move(owner));
  Tensor second = std::move(first);
  EXPECT_EQ(second.view<float>()(0), 7);
  second = Tensor();
  EXPECT_TRUE(watcher.expired());
}

TEST(Tensor, RefusesBadOptionsAndSizes) {
  constexpr auto code = ErrorCode::invalid_argument;
  EXPECT_TRUE(throws(code, {"negative"}, [] { return Tensor(DType::u8, {4}, {{{-1, 0}}}); }));
  EXPECT_TRUE(throws(code, {"each axis"}, [] { return Tensor(DType::u8, {4, 4}, {{{1, 0}}}); }));
  EXPECT_TRUE(throws(code, {"48"}, [] { return Tensor(DType::u8, {4}, {.row_alignment = 48}); }));
  const Shape huge = {std::int64_t{1} << 61};
  EXPECT_TRUE(throws(ErrorCode::limit, {}, [&] { return Tensor(DType::f64, huge); }));
  EXPECT_TRUE(
      throws(ErrorCode::out_of_memory, {"2.0 EiB"}, [&] { return Tensor(DType::u8, huge); }));
}

}  // namespace
}  // namespace mullion::test
