#include "mullion/windows/detail/index_map.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <set>

#include "mullion/windows/detail/pad_map.h"
#include "mullion/windows/detail/reshape_map.h"
#include "tests/support/map_elements.h"
#include "tests/support/random.h"

namespace mullion::test {
namespace {

using detail::IndexMap;

constexpr std::int64_t filled = -1;

// Each element of the map's output, as a row-major position in its source.
std::vector<std::int64_t> positions_read(const IndexMap& map, const Shape& source) {
  return mapped_values(map, [&](const detail::Product&, const Index& index) {
    return row_major_position(index, source);
  });
}

// Folds an index back into [0, n), one reflection or period at a time.
std::int64_t folded(std::int64_t index, std::int64_t n, Mode mode) {
  while (index < 0 || index >= n) {
    if (mode == Mode::constant) return filled;
    if (mode == Mode::edge || n == 1) return index < 0 ? 0 : n - 1;
    if (mode == Mode::wrap) index += index < 0 ? n : -n;
    if (mode == Mode::reflect) index = index < 0 ? -index : 2 * (n - 1) - index;
    if (mode == Mode::symmetric) index = index < 0 ? -index - 1 : 2 * n - 1 - index;
  }
  return index;
}

std::vector<std::int64_t> padded_by_hand(std::int64_t n, Margin pad, Mode mode, std::int64_t gap) {
  std::vector<std::int64_t> kept;
  for (std::int64_t i = 0; i < n; ++i) {
    kept.insert(kept.end(), i > 0 ? gap : 0, filled);
    kept.push_back(i);
  }
  kept.erase(kept.begin(), kept.begin() + std::max<std::int64_t>(-pad.before, 0));
  kept.resize(kept.size() + std::min<std::int64_t>(pad.after, 0));
  std::vector<std::int64_t> result;
  const std::int64_t end = std::ssize(kept) + std::max<std::int64_t>(pad.after, 0);
  for (std::int64_t i = std::min<std::int64_t>(-pad.before, 0); i < end; ++i) {
    const std::int64_t at = folded(i, std::ssize(kept), mode);
    result.push_back(at == filled ? filled : kept[at]);
  }
  return result;
}

Mode any_mode(Random& random) {
  return random.pick({Mode::constant, Mode::edge, Mode::reflect, Mode::symmetric, Mode::wrap});
}

struct RandomPad {
  Shape shape;
  Padding pads;
  PerAxis<Mode> modes;
  Index interior;
  IndexMap map;

  explicit RandomPad(Random& random) {
    for (int axis = 0; axis < 2; ++axis) {
      const std::int64_t n = random.between(1, 5);
      shape.push_back(n);
      pads.push_back({random.between(-n / 2, 3 * n), random.between(-(n - 1) / 2, 3 * n)});
      modes.push_back(any_mode(random));
      interior.push_back(modes.back() == Mode::constant ? random.between(0, 2) : 0);
    }
    map = detail::pad_map(shape, pads, modes, static_cast<std::uint64_t>(filled), interior);
  }
};

Box any_part(const Shape& shape, Random& random) {
  Box box;
  for (const std::int64_t extent : shape) {
    const std::int64_t lo = random.between(0, extent - 1);
    box.push_back({lo, random.percent(40) ? lo + 1 : random.between(lo + 1, extent)});
  }
  return box;
}

Box unit_box(const Index& index) {
  Box box;
  for (const std::int64_t at : index) box.push_back({at, at + 1});
  return box;
}

std::vector<MappedElement> elements_in(const IndexMap& map, const Box& box) {
  std::vector<MappedElement> elements = mapped_elements(map);
  std::erase_if(elements,
                [&](const auto& element) { return !contains(box, unit_box(element.index)); });
  return elements;
}

TEST(PadMap, ReadsWhatItsModesSay) {
  for (int seed = 0; seed < 400; ++seed) {
    Random random(seed);
    const RandomPad pad(random);
    const auto along = [&](int a) {
      return padded_by_hand(pad.shape[a], pad.pads[a], pad.modes[a], pad.interior[a]);
    };
    std::vector<std::int64_t> expected;
    for (const std::int64_t row : along(0)) {
      for (const std::int64_t column : along(1)) {
        expected.push_back(row == filled || column == filled ? filled
                                                             : row * pad.shape[1] + column);
      }
    }
    ASSERT_EQ(positions_read(pad.map, pad.shape), expected) << "seed " << seed;
  }
}

TEST(PadMap, DoesNotGrowWithItsWidths) {
  constexpr std::int64_t wide = std::int64_t{1} << 60;
  for (const Mode mode : {Mode::edge, Mode::reflect, Mode::symmetric, Mode::wrap}) {
    const IndexMap map = detail::pad_map({7}, {{wide, wide}}, {mode}, 0);
    ASSERT_EQ(map.products.size(), 1U);
    EXPECT_LE(map.products[0].axes[0].runs.size(), 7U);
    EXPECT_EQ(detail::covered(map.products[0], box_of(map.domain)), 2 * wide + 7);
  }
}

TEST(PadMap, ASpanThroughABorderIsTheHullOfWhatItReads) {
  Random random(0);
  for (int trial = 0; trial < 3000; ++trial) {
    const std::int64_t n = random.between(1, 6);
    const Mode mode = any_mode(random);
    const std::int64_t lo = random.between(-15, 15);
    const Interval span{lo, lo + random.between(1, 9)};
    Interval expected;
    for (const std::int64_t index : span) {
      const std::int64_t at = folded(index, n, mode);
      if (at != filled) expected = hull(expected, {at, at + 1});
    }
    ASSERT_EQ(detail::through_border(span, n, mode), expected) << span << ' ' << n << ' ' << mode;
  }
}

TEST(IndexMap, CountsAndBoundsWhatAProductReadsForABox) {
  for (int seed = 0; seed < 300; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const IndexMap map = RandomPad(random).map;
    const Box box = any_part(map.domain, random);
    std::vector<std::int64_t> counts(map.products.size());
    std::vector<std::optional<Box>> bounds(map.products.size());
    for (const MappedElement& element : elements_in(map, box)) {
      const Box read = unit_box(element.in_source);
      ++counts[element.product];
      bounds[element.product] = hull(bounds[element.product].value_or(read), read);
    }
    for (std::size_t p = 0; p < map.products.size(); ++p) {
      ASSERT_EQ(detail::covered(map.products[p], box), counts[p]);
      ASSERT_EQ(detail::source_box(map.products[p], box), bounds[p]);
    }
  }
}

TEST(IndexMap, ASinglePieceReadsWhatTheMapReads) {
  for (int seed = 0; seed < 600; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const IndexMap map = RandomPad(random).map;
    const Box box = any_part(map.domain, random);
    const std::optional<detail::Piece> piece = detail::single_piece(map, box);
    ASSERT_TRUE(piece || volume(box) > 1);
    if (!piece) continue;
    ASSERT_TRUE(contains(piece->extent, box));
    for (const MappedElement& element : elements_in(map, piece->extent)) {
      Index read = piece->origin;
      for (int d = 0; d < box.rank(); ++d) {
        const detail::Piece::Axis axis = piece->axes[d];
        if (axis.source_axis < 0) continue;
        read[axis.source_axis] += (element.index[d] - box[d].lo) * axis.step;
      }
      ASSERT_EQ(piece->source, map.products[element.product].source);
      ASSERT_EQ(read, element.in_source);
    }
  }
}

TEST(IndexMap, RemovingAPieceLeavesEveryOtherElementOnce) {
  for (const Mode mode : {Mode::constant, Mode::reflect}) {
    IndexMap map = detail::pad_map({3, 4}, {{1, 2}, {2, 1}}, {mode, mode}, 0);
    const Box inside = {{1, 4}, {2, 6}};
    detail::remove_piece(map, 0, inside);
    std::multiset<std::int64_t> left;
    for (const MappedElement& element : mapped_elements(map)) {
      left.insert(row_major_position(element.index, map.domain));
    }
    for (std::int64_t k = 0; k < 6 * 7; ++k) {
      EXPECT_EQ(left.count(k), contains(inside, unit_box({k / 7, k % 7})) ? 0U : 1U) << k;
    }
  }
}

const std::vector<Shape> shapes_of_24 = {{24},      {4, 6},       {6, 4},    {2, 3, 4},
                                         {3, 1, 8}, {1, 2, 2, 6}, {2, 12, 1}};

TEST(ReshapeMap, KeepsTheOrderOfElements) {
  for (const Shape& from : shapes_of_24) {
    for (const Shape& to : shapes_of_24) {
      const std::vector<std::int64_t> read = positions_read(detail::reshape_map(from, to), from);
      for (std::int64_t k = 0; k < 24; ++k) ASSERT_EQ(read.at(k), k) << from << to;
    }
  }
}

TEST(ReshapeMap, ItsDomainRefinesBothShapesWhereItCan) {
  EXPECT_EQ(detail::reshape_map({4, 6}, {2, 2, 6}).domain, (Shape{2, 2, 6}));
  EXPECT_EQ(detail::reshape_map({4, 6}, {8, 3}).domain, (Shape{4, 2, 3}));
  EXPECT_EQ(detail::reshape_map({2, 3}, {3, 2}).domain, (Shape{2, 3}));
}

TEST(ReshapeMap, AReshapedBoxHoldsEveryElementOfTheBox) {
  Random random(0);
  for (int trial = 0; trial < 500; ++trial) {
    const Shape from = random.pick(shapes_of_24);
    const Shape to = random.pick(shapes_of_24);
    const Box box = any_part(from, random);
    std::set<std::int64_t> held;
    for (const auto& element :
         elements_in(detail::identity_map(to), detail::reshape_box(box, from, to))) {
      held.insert(row_major_position(element.index, to));
    }
    for (const auto& element : elements_in(detail::identity_map(from), box)) {
      ASSERT_TRUE(held.contains(row_major_position(element.index, from))) << box << from << to;
    }
  }
  const Box exact = {{1, 2}, {0, 12}};
  EXPECT_EQ(detail::reshape_box({{1, 2}, {0, 3}, {0, 4}}, {2, 3, 4}, {2, 12}), exact);
}

}  // namespace
}  // namespace mullion::test
