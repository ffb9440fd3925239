#include "mullion/core/detail/overlap.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <vector>

#include "mullion/core/detail/walk.h"

namespace mullion::detail {
namespace {

// How many of a view's elements hold each byte of `memory`.
std::vector<int> byte_uses(const AnyView& view, const std::vector<std::uint32_t>& memory) {
  std::vector<int> uses(memory.size() * 4);
  for_each_index(view.box(), [&](const Index& index) {
    const auto at = address(view, index) - reinterpret_cast<const std::byte*>(memory.data());
    for (int k = 0; k < size_of(view.dtype()); ++k) ++uses.at(at + k);
  });
  return uses;
}

TEST(Overlap, AgreesWithMarkingEveryByte) {
  std::mt19937 random(5);
  const auto pick = [&](int lo, int hi) { return lo + static_cast<int>(random() % (hi - lo + 1)); };
  std::vector<std::uint32_t> memory(256);
  const auto any_view = [&] {
    Shape shape;
    Index strides;
    for (int rank = pick(0, 3); rank > 0; --rank) {
      shape.push_back(pick(1, 4));
      strides.push_back(pick(-12, 12));
    }
    return AnyView(&memory[pick(120, 136)], pick(0, 1) != 0 ? DType::u8 : DType::u32, shape,
                   strides);
  };
  int overlapping = 0;
  for (int trial = 0; trial < 3000; ++trial) {
    const AnyView a = any_view();
    const AnyView b = any_view();
    const std::vector<int> first = byte_uses(a, memory);
    const std::vector<int> second = byte_uses(b, memory);
    bool shared = false;
    for (std::size_t k = 0; k < first.size(); ++k) shared |= first[k] > 0 && second[k] > 0;
    overlapping += shared;
    ASSERT_EQ(overlap(a, b), shared) << "trial " << trial;
    ASSERT_TRUE(may_overlap_itself(a) || *std::max_element(first.begin(), first.end()) == 1);
  }
  EXPECT_GT(overlapping, 300);
  EXPECT_LT(overlapping, 2700);
}

TEST(Overlap, RegionsAndChannelsOfALargeImageAreApart) {
  std::vector<std::uint8_t> memory(2000 * 3000 * 3);
  const View<std::uint8_t> image(memory.data(), {2000, 3000, 3});
  const auto part = [&](Interval columns, Interval channels) {
    return image.crop({{0, 2000}, columns, channels});
  };
  EXPECT_FALSE(overlap(part({0, 1500}, {0, 3}), part({1500, 3000}, {0, 3})));
  EXPECT_TRUE(overlap(part({0, 1501}, {0, 3}), part({1500, 3000}, {0, 3})));
  EXPECT_FALSE(overlap(part({0, 3000}, {0, 1}), part({0, 3000}, {1, 3})));
  EXPECT_FALSE(may_overlap_itself(part({5, 9}, {1, 2})));
}

}  // namespace
}  // namespace mullion::detail
