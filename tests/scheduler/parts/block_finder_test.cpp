#include <gtest/gtest.h>

#include <random>

#include "mullion/scheduler/ranks/division.h"

namespace mullion::test {
namespace {

TEST(BlockFinder, FindsWhatTryingEveryBlockDoes) {
  std::mt19937 random(1);
  const auto any_box = [&] {  // Some are empty.
    Box box;
    for (int axis = 0; axis < 2; ++axis) {
      const auto lo = static_cast<std::int64_t>(random() % 40);
      box.push_back({lo, lo + static_cast<std::int64_t>(random() % 9)});
    }
    return box;
  };
  for (int ranks = 1; ranks <= 70; ++ranks) {
    detail::Division scattered(ranks);
    for (Box& block : scattered) block = any_box();
    for (const detail::Division& blocks :
         {scattered, detail::divide({{0, 40}, {0, 40}}, {}, ranks)}) {
      const detail::BlockFinder finder(blocks);
      const Box box = any_box();
      for (int rank = ranks, expected = ranks; rank >= 0; --rank) {
        if (rank < ranks && !is_empty(intersect(box, blocks[rank]))) expected = rank;
        ASSERT_EQ(finder.first_meeting(box, rank), expected) << ranks << " ranks, " << box;
      }
    }
  }
}

}  // namespace
}  // namespace mullion::test
