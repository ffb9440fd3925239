// Validity and demand through movement ops, against a visit to every element.
#include <gtest/gtest.h>

#include "mullion/windows/detail/pad_map.h"
#include "mullion/windows/detail/propagate.h"
#include "mullion/windows/detail/validity.h"
#include "tests/windows/definitions.h"

namespace mullion::test {
namespace {

using detail::Demand;
using detail::for_each_index;
using detail::GraphAccess;
using detail::IndexMap;

// A map of one source, and what it is meant to do: the element behind each index, if there is one.
struct KnownMove {
  IndexMap map;
  std::function<std::optional<Index>(const Index&)> source_of;
};

KnownMove some_pad(Random& random, const Shape& shape) {
  Padding pads;
  PerAxis<Mode> modes;
  Index interior;
  const bool spread = random.percent(30);
  for (int axis = 0; axis < shape.rank(); ++axis) {
    pads.push_back({random.between(0, 12), random.between(0, 12)});
    modes.push_back(spread ? Mode::constant : static_cast<Mode>(random.between(1, 5)));
    interior.push_back(spread ? random.between(0, 2) : 0);
  }
  return {detail::pad_map(shape, pads, modes, 0, interior), [=](Index at) -> std::optional<Index> {
            for (int axis = 0; axis < at.rank(); ++axis) {
              at[axis] -= pads[axis].before;
              if (at[axis] % (interior[axis] + 1) != 0) return std::nullopt;
              at[axis] /= interior[axis] + 1;
            }
            return behind(at, shape, modes).element;
          }};
}

// A slice with any steps, and transposed.
KnownMove some_slice(Random& random, const Shape& shape) {
  detail::Product product{.source = 0, .origin = shape};
  Shape domain;
  for (const int axis : random.permutation(shape.rank())) {
    const std::int64_t start = product.origin[axis] = random.below(shape[axis]);
    const std::int64_t step = random.pick({-3, -2, -1, 1, 2, 3});
    domain.push_back(1 + (step < 0 ? start / -step : (shape[axis] - 1 - start) / step));
    product.axes.push_back({axis, {{.count = domain.back(), .step = step}}});
  }
  return {{domain, {product}}, [=](const Index& at) {
            Index source = product.origin;
            for (int d = 0; d < at.rank(); ++d) {
              source[product.axes[d].source_axis] += at[d] * product.axes[d].runs[0].step;
            }
            return source;
          }};
}

KnownMove some_frames(Random& random, const Shape& shape) {
  const std::int64_t size = random.between(1, shape[0]);
  const std::int64_t step = random.between(1, 4);
  IndexMap map = detail::identity_map(shape);
  map.domain[0] = (shape[0] - size) / step + 1;
  map.domain.push_back(size);
  map.products[0].axes[0] = {0, {{.count = map.domain[0], .step = step}}};
  map.products[0].axes.push_back({0, {{.count = size}}});
  return {map, [=](const Index& at) {
            Index source(std::span(at.begin(), at.end() - 1));
            source[0] = at[0] * step + at.back();
            return source;
          }};
}

KnownMove some_move(Random& random, const Shape& shape) {
  return random.pick({some_pad, some_slice, some_frames})(random, shape);
}

Value add_bare_node(detail::Body body, const std::vector<Value>& inputs, const Shape& shape) {
  return GraphAccess::add({.op = "move", .body = std::move(body)}, inputs,
                          {{"", DType::f32, shape}})[0];
}

// What the graph's one node needs, if `asked` is needed of the last tensor.
std::vector<Demand> demand_for(const Graph& graph, const Box& asked) {
  const detail::GraphLists& lists = GraphAccess::lists(graph);
  std::vector<Demand> demand(lists.tensors.size());
  demand.back() = asked;
  detail::add_demand(*lists.nodes[0], lists.tensors, demand);
  return demand;
}

Region last_validity(const Graph& graph) {
  return detail::propagate_validity(GraphAccess::lists(graph)).back();
}

TEST(Validity, ThroughAMapIsExactForAnyRegion) {
  for (int seed = 0; seed < 1200; ++seed) {
    Random random(seed);
    const Shape shape = random.percent(75) ? some_shape(random, 1, 20) : some_shape(random, 2, 6);
    const Region input = some_region(random, shape);
    const KnownMove move = some_move(random, shape);
    Region valid = Region::all(move.map.domain);
    for (const detail::Product& product : move.map.products) {
      if (product.source == detail::Product::fill) continue;
      valid = valid & detail::valid_indices(input, product, move.map.domain);
    }
    ASSERT_TRUE(valid.is_exact()) << seed;
    ASSERT_TRUE(matches(valid, [&](const Index& at) {
      const std::optional<Index> source = move.source_of(at);
      return !source || input.contains(*source);
    })) << seed;
  }
}

TEST(Propagation, ThroughAMapFollowsEachElementToItsSource) {
  for (int seed = 0; seed < 500; ++seed) {
    Random random(seed);
    const Shape shape = some_shape(random, 1 + random.below(2), 8);
    const Box valid = some_box(random, shape);
    const KnownMove move = some_move(random, shape);
    Graph graph;
    const Value x = graph.input<float>("x", shape, {.valid = valid});
    add_bare_node(detail::Move{{move.map}}, {x}, move.map.domain);
    ASSERT_TRUE(matches(last_validity(graph), [&](const Index& at) {
      const std::optional<Index> source = move.source_of(at);
      return !source || contains(valid, detail::box_at(*source));
    })) << seed;

    const Box asked = some_box(random, move.map.domain);
    Demand expected;
    for_each_index(asked, [&](const Index& at) {
      const std::optional<Index> source = move.source_of(at);
      if (source)
        expected = hull(expected.value_or(detail::box_at(*source)), detail::box_at(*source));
    });
    ASSERT_EQ(demand_for(graph, asked)[0], expected) << seed;
  }
}

TEST(Validity, ThroughAReshapeKeepsRowMajorPositions) {
  const std::vector<Shape> shapes = {{72},      {8, 9},        {9, 8},    {6, 12},   {2, 4, 9},
                                     {3, 4, 6}, {1, 6, 1, 12}, {2, 6, 6}, {36, 2, 1}};
  for (int seed = 0; seed < 600; ++seed) {
    Random random(seed);
    const Region input = some_region(random, random.pick(shapes));
    const Shape shape = random.pick(shapes);
    const Region valid = detail::reshaped(input, shape);
    ASSERT_TRUE(valid.is_exact()) << seed;
    ASSERT_TRUE(matches(valid, [&](const Index& at) {
      return input.contains(detail::index_at(detail::position_of(at, shape), input.shape()));
    })) << seed;
  }
}

TEST(Validity, ThatNeedsTooManyCellsIsASubsetThatSaysSo) {
  const Region valid = detail::reshaped(Region::of({9000, 3}, {{0, 9000}, {0, 2}}), {27000});
  EXPECT_FALSE(valid.is_exact());
  EXPECT_TRUE(matches(valid, [](const Index& at) { return at[0] % 3 < 2; }));
}

// A tensor and a part of it, which lies at any of `starts`.
struct SlidingPart {
  explicit SlidingPart(int seed) : random(seed), whole(some_shape(random, 1 + seed % 2, 7)) {
    for (const std::int64_t extent : whole) {
      part.push_back(random.between(1, extent));
      starts.push_back({0, extent - part.back() + 1});
    }
    valid = some_box(random, whole);
    x = graph.input<float>("x", whole, {.valid = valid});
    where = graph.input<int>("starts", {whole.rank()});
  }

  // Whether `holds(at + sign * start)` for every start.
  bool always(const Index& at, int sign, const std::function<bool(const Box&)>& holds) const {
    bool result = true;
    for_each_index(starts, [&](Index moved) {
      for (int axis = 0; axis < at.rank(); ++axis) moved[axis] = at[axis] + sign * moved[axis];
      result &= holds(detail::box_at(moved));
    });
    return result;
  }

  Random random;
  Shape whole;
  Shape part;
  Box starts;
  Box valid;
  Graph graph;
  Value x;
  Value where;
};

TEST(Propagation, ThroughADynamicSliceAllowsForEveryStart) {
  for (int seed = 0; seed < 300; ++seed) {
    SlidingPart s(seed);
    add_bare_node(detail::DynamicSlice{}, {s.x, s.where}, s.part);
    ASSERT_TRUE(last_validity(s.graph).is_exact());
    ASSERT_TRUE(matches(last_validity(s.graph), [&](const Index& at) {
      return s.always(at, 1, [&](const Box& source) { return contains(s.valid, source); });
    })) << seed;

    const Box asked = some_box(s.random, s.part);
    Box expected = asked;
    for_each_index(asked, [&](const Index& at) {
      s.always(at, 1,
               [&](const Box& source) { return !is_empty(expected = hull(expected, source)); });
    });
    ASSERT_EQ(demand_for(s.graph, asked)[0], expected) << seed;
    ASSERT_EQ(demand_for(s.graph, asked)[1], box_of(s.where.shape())) << seed;
  }
}

TEST(Propagation, ThroughADynamicUpdateAllowsForEveryStart) {
  for (int seed = 0; seed < 400; ++seed) {
    SlidingPart s(seed);
    const Box valid_update = some_box(s.random, s.part);
    const Value update = s.graph.input<float>("update", s.part, {.valid = valid_update});
    add_bare_node(detail::DynamicUpdate{}, {s.x, update, s.where}, s.whole);
    ASSERT_TRUE(last_validity(s.graph).is_exact());
    ASSERT_TRUE(matches(last_validity(s.graph), [&](const Index& at) {
      return s.always(at, -1, [&](const Box& source) {
        return contains(box_of(s.part), source) ? contains(valid_update, source)
                                                : contains(s.valid, detail::box_at(at));
      });
    })) << seed;

    const Box asked = some_box(s.random, s.whole);
    const std::vector<Demand> expected = {asked, box_of(s.where.shape()), box_of(s.part), asked};
    ASSERT_EQ(demand_for(s.graph, asked), expected) << seed;
  }
}

TEST(Validity, IsNoneIfTheStartsAreNotValid) {
  Graph graph;
  const Value x = graph.input<float>("x", {5});
  const Value starts = graph.input<int>("starts", {1}, {.valid = Box{{0, 0}}});
  add_bare_node(detail::DynamicSlice{}, {x, starts}, {2});
  EXPECT_TRUE(last_validity(graph).is_empty());
  add_bare_node(detail::DynamicUpdate{}, {x, graph.input<float>("update", {2}), starts}, {5});
  EXPECT_TRUE(last_validity(graph).is_empty());
}

}  // namespace
}  // namespace mullion::test
