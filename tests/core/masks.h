// Sets of elements, listed one by one, to check regions against.
#pragma once

#include <gtest/gtest.h>

#include <functional>

#include "mullion/core/detail/walk.h"
#include "mullion/core/region.h"
#include "tests/support/random.h"

namespace mullion::test {

using Mask = std::function<bool(const Index&)>;

inline Shape some_shape(Random& random, int rank, std::int64_t longest) {
  Shape shape;
  while (shape.rank() < rank) shape.push_back(random.between(1, longest));
  return shape;
}

// Not empty, if the shape is not.
inline Box some_box(Random& random, const Shape& shape) {
  Box box;
  for (const std::int64_t extent : shape) {
    const std::int64_t lo = random.percent(40) ? 0 : random.between(0, extent - 1);
    box.push_back({lo, random.percent(40) ? extent : random.between(lo + 1, extent)});
  }
  return box;
}

// A box, with others added or cut out.
inline Region some_region(Random& random, const Shape& shape) {
  Region region =
      random.percent(30) ? Region::all(shape) : Region::of(shape, some_box(random, shape));
  for (int more = random.below(3); more > 0; --more) {
    const Region box = Region::of(shape, some_box(random, shape));
    region = random.percent(60) ? region | box : region & box.complement();
  }
  return region;
}

// Whether the region holds the mask's elements or, if it says that it is not exact, some of them.
inline ::testing::AssertionResult matches(const Region& region, const Mask& mask) {
  ::testing::AssertionResult result = ::testing::AssertionSuccess();
  detail::for_each_index(box_of(region.shape()), [&](const Index& index) {
    const bool held = region.contains(index);
    if (!result || held == mask(index) || (!held && !region.is_exact())) return;
    result = ::testing::AssertionFailure() << region << (held ? " holds " : " lacks ") << index;
  });
  return result;
}

}  // namespace mullion::test
