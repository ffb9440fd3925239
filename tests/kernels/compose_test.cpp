// Composition of index maps, on the maps that the movement ops give.
#include "mullion/windows/detail/compose.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <map>
#include <numeric>

#include "mullion/kernels/ops.h"
#include "mullion/windows/detail/graph_data.h"
#include "tests/support/map_elements.h"
#include "tests/support/random.h"

namespace mullion::test {
namespace {

using detail::BoundMap;
using detail::GraphAccess;
using MapsByTensor = std::map<int, BoundMap>;

// The map of every moved tensor of the value's graph, as its op gives it or composed.
MapsByTensor maps_of(const Value& value, bool composed) {
  const detail::GraphLists& graph = GraphAccess::lists(value);
  MapsByTensor maps;
  for (const auto& node : graph.nodes) {
    for (std::size_t k = 0; k < node->outputs.size(); ++k) {
      const int output = node->outputs[k];
      const BoundMap outer = detail::bind_map(std::get<detail::Move>(node->body).maps[k],
                                              graph.tensors[output].shape, node->inputs);
      std::vector<const BoundMap*> inners;
      for (const int source : outer.sources) {
        inners.push_back(composed && maps.contains(source) ? &maps.at(source) : nullptr);
      }
      maps[output] = detail::compose(outer, inners).value_or(outer);
    }
  }
  return maps;
}

BoundMap composed_map(const Value& value) {
  return maps_of(value, true).at(GraphAccess::id(value));
}

// Every tensor's elements, where each element of an input is a number of its own.
std::vector<std::vector<std::int64_t>> elements_of_all(const Value& value, bool composed) {
  const detail::GraphLists& graph = GraphAccess::lists(value);
  std::vector<std::vector<std::int64_t>> elements(graph.tensors.size());
  for (const int input : graph.inputs) {
    elements[input].resize(volume(graph.tensors[input].shape));
    std::iota(elements[input].begin(), elements[input].end(), (input + 1) * 1'000'000);
  }
  for (const auto& entry : maps_of(value, composed)) {
    const BoundMap& bound = entry.second;
    elements[entry.first] =
        mapped_values(bound.map, [&](const detail::Product& product, const Index& index) {
          const int source = bound.sources.at(product.source);
          return elements[source].at(row_major_position(index, graph.tensors[source].shape));
        });
  }
  return elements;
}

bool composes_rightly(const Value& value) {
  return elements_of_all(value, true) == elements_of_all(value, false);
}

bool reads_only_inputs(const Value& value) {
  const std::vector<int> sources = composed_map(value).sources;
  return std::all_of(sources.begin(), sources.end(), [&](int source) {
    return GraphAccess::lists(value).tensors[source].producer < 0;
  });
}

std::size_t run_count(const Value& value) {
  std::size_t runs = 0;
  for (const BoundMap bound = composed_map(value); const auto& product : bound.map.products) {
    for (const detail::MapAxis& axis : product.axes) runs += axis.runs.size();
  }
  return runs;
}

bool is_identity_map(const Value& value) {
  const detail::IndexMap map = composed_map(value).map;
  const detail::IndexMap identity = detail::identity_map(value.shape());
  return reads_only_inputs(value) && map.domain == identity.domain && map.products.size() == 1 &&
         map.products[0].origin == identity.products[0].origin &&
         map.products[0].axes == identity.products[0].axes;
}

class MoveChain {
 public:
  explicit MoveChain(std::uint64_t seed) : random_(seed) {
    Shape shape;
    const int rank = 1 + random_.below(3);
    for (int axis = 0; axis < rank; ++axis) shape.push_back(random_.between(1, 24 / rank));
    values_ = {graph_.input<std::int64_t>("x", shape), graph_.input<std::int64_t>("z", shape)};
  }

  Value grown(int ops) {
    while (ops-- > 0) {
      const Value y = any_move(values_.back(), random_.below(values_.back().shape().rank()));
      if (volume(y.shape()) > 0 && volume(y.shape()) < 300) values_.push_back(y);
    }
    return values_.back();
  }

 private:
  Value any_move(const Value& x, int axis) {
    const std::int64_t n = x.shape()[axis];
    switch (random_.below(x.shape().rank() < 6 ? 10 : 8)) {
      case 0:
        return any_pad(x, axis, n);
      case 1:
        return pad(x, {{random_.between(0, 2), random_.between(0, 2)}},
                   {{axis}, Border::constant(random_.between(0, 1)), {random_.between(0, 3)}});
      case 2:
        return any_slice(x, axis, n);
      case 3:
        return roll(x, {random_.between(0, n)}, {axis});
      case 4:
        return transpose(x, random_.permutation(x.shape().rank()));
      case 5:
        return any_concat(x, axis);
      case 8:
        return any_frame(x, axis, n);
      case 9:
        return with_new_axis(x);
      default:
        return reshape(x, any_shape(volume(x.shape())));
    }
  }

  Value any_pad(const Value& x, int axis, std::int64_t n) {
    const std::int64_t widest = random_.percent(30) ? 6 * n : 3;
    const Margin widths{random_.between(n > 1 ? -1 : 0, widest), random_.between(0, widest)};
    const Border border =
        random_.pick({Border::edge(), Border::reflect(), Border::symmetric(), Border::wrap()});
    return pad(x, {widths}, {{axis}, border});
  }

  Value any_slice(const Value& x, int axis, std::int64_t n) {
    Range range{random_.between(0, n / 3), n - random_.between(0, n / 3), random_.between(1, 4)};
    if (random_.percent(30)) range = {*range.end - 1, {}, -range.step};
    return slice(x, {range}, {axis});
  }

  Value any_frame(const Value& x, int axis, std::int64_t n) {
    const std::int64_t size = random_.between(1, std::min<std::int64_t>(n, 5));
    return frame(x, size, random_.between(1, 4), axis);
  }

  Value any_concat(const Value& x, int axis) {
    const Value earlier = random_.pick(values_);
    return concat({earlier.shape() == x.shape() ? earlier : roll(x, {1}), x}, axis);
  }

  Value with_new_axis(const Value& x) {
    Shape shape{random_.between(1, 3)};
    for (const std::int64_t extent : x.shape()) shape.push_back(extent);
    return broadcast(x, shape);
  }

  Shape any_shape(std::int64_t elements) {
    Shape shape = Shape::filled(1 + random_.below(4), 1);
    for (std::int64_t factor = 2; elements > 1; ++factor) {
      for (; elements % factor == 0; elements /= factor)
        shape[random_.below(shape.rank())] *= factor;
    }
    return shape;
  }

  Random random_;
  Graph graph_;
  std::vector<Value> values_;
};

TEST(Compose, RandomChainsMoveWhatTheirOpsMoveOneByOne) {
  constexpr int chains = 1500;
  int whole = 0;
  for (int seed = 0; seed < chains; ++seed) {
    SCOPED_TRACE(seed);
    const Value y = roll(MoveChain(seed).grown(2 + seed % 7), {0});
    ASSERT_TRUE(composes_rightly(y));
    whole += reads_only_inputs(y) ? 1 : 0;
  }
  EXPECT_GT(whole, chains * 3 / 4) << "declining to compose is right, but must stay rare";
}

TEST(Compose, AMoveAndItsInverseGiveTheIdentity) {
  Graph graph;
  const Value x = graph.input<float>("x", {1, 12, 10});
  EXPECT_TRUE(is_identity_map(roll(roll(x, {5, 3}), {-5, -3})));
  EXPECT_TRUE(is_identity_map(concat(split(x, 4, 1), 1)));
  EXPECT_TRUE(is_identity_map(concat(split(x, 10, 2), 2)));
  EXPECT_TRUE(is_identity_map(transpose(transpose(x, {1, 2, 0}), {2, 0, 1})));
  EXPECT_TRUE(is_identity_map(reshape(reshape(x, {3, 4, 5, 2}), x.shape())));
  EXPECT_TRUE(is_identity_map(reshape(reshape(x, {15, 8}), x.shape())));
  EXPECT_TRUE(is_identity_map(unpad(pad(x, {{40, 7}}, {.border = Border::reflect()}), {{40, 7}})));
  EXPECT_TRUE(is_identity_map(slice(pad(x, {{0, 0}}, {.interior = {2}}), {{.step = 3}})));
  EXPECT_TRUE(is_identity_map(reshape(frame(x, 5, 5), x.shape())));
}

Value shifted_windows(const Value& x) {
  const std::int64_t windows = x.shape()[0] / 7;
  return transpose(reshape(roll(x, {-3, -3}, {0, 1}), {windows, 7, windows, 7, 2}),
                   {0, 2, 1, 3, 4});
}

Value framed_audio(const Value& x) {
  return frame(pad(x, {{20, 20}}, {.border = Border::reflect()}), 40, 16);
}

Value sampled_tiling(const Value& x) {
  const Value spread = pad(x, {{0, 0}}, {.interior = {2}});
  return slice(pad(spread, {{0, x.shape()[0] * 3 - 2}}, {.border = Border::wrap()}), {{.step = 2}});
}

Value rolled_columns(const Value& x) { return roll(reshape(transpose(x, {1, 0}), {-1}), {5}); }

TEST(Compose, AMapsSizeDoesNotGrowWithItsExtents) {
  struct Case {
    Value (*chain)(const Value&);
    Shape small;
    Shape huge;
  };
  constexpr std::int64_t big = 1 << 25;
  for (const Case& c :
       {Case{shifted_windows, {21, 21, 2}, {7 * big, 7 * big, 2}},
        Case{framed_audio, {160}, {16 * big * big}}, Case{sampled_tiling, {16}, {big * big}},
        Case{rolled_columns, {8, 6}, {big, big}}}) {
    Graph graph;
    const Value small = c.chain(graph.input<float>("small", c.small));
    EXPECT_TRUE(composes_rightly(small)) << c.small;
    const Value huge = c.chain(graph.input<float>("huge", c.huge));
    EXPECT_TRUE(reads_only_inputs(huge)) << c.huge;
    EXPECT_EQ(run_count(huge), run_count(small)) << c.huge;
  }
}

TEST(Compose, PixelShuffleIsOnePiece) {
  Graph graph;
  const Value x = graph.input<float>("x", {1, 8, 3, 5});
  const Value cells = transpose(reshape(x, {1, 2, 2, 2, 3, 5}), {0, 1, 4, 2, 5, 3});
  const Value y = slice(reshape(cells, {1, 2, 6, 10}), {{2, 6}, {0, 8}});
  EXPECT_TRUE(composes_rightly(y));
  EXPECT_TRUE(reads_only_inputs(y));
  const detail::IndexMap map = composed_map(y).map;
  EXPECT_TRUE(detail::single_piece(map, box_of(map.domain)));
}

TEST(Compose, ASliceOfAConcatReadsOnlyItsParts) {
  Graph graph;
  const Value a = graph.input<float>("a", {4, 3});
  const Value b = graph.input<float>("b", {4, 5});
  const Value y = slice(pad(concat({a, b}, 1), {{0, 2}}), {{3, 10}});
  EXPECT_TRUE(composes_rightly(y));
  EXPECT_EQ(composed_map(y).sources, std::vector{GraphAccess::id(b)});
}

TEST(Compose, AnInnerThatWouldPassTheCapStaysASource) {
  Graph graph;
  const Value x = graph.input<float>("x", {1 << 20});
  const Value padded = pad(x, {{5000, 5000}}, {.border = Border::reflect()});
  const Value y = concat({frame(padded, 10'000), frame(roll(x, {0}), 10'000)}, 0);
  const std::vector<int> expected = {GraphAccess::id(padded), GraphAccess::id(x)};
  EXPECT_EQ(composed_map(y).sources, expected);
}

TEST(Compose, SixtyFourPartsComposeWithWhatFollows) {
  Graph graph;
  std::vector<Value> parts(64);
  for (int k = 0; k < 64; ++k) parts[k] = graph.input<float>("x" + std::to_string(k), {3, 2});
  const Value y = transpose(pad(concat(parts, 1), {{1, 1}, {1, 1}}), {1, 0});
  EXPECT_TRUE(composes_rightly(y));
  EXPECT_TRUE(reads_only_inputs(y));
}

TEST(Compose, ALongChainStaysSmall) {
  Graph graph;
  Value y = graph.input<float>("x", {5});
  for (int k = 0; k < 200; ++k) y = roll(pad(y, {{1, 1}}, {.border = Border::reflect()}), {k});
  EXPECT_TRUE(composes_rightly(y));
  for (const auto& entry : maps_of(y, true)) {
    EXPECT_LT(entry.second.map.products.at(0).axes.at(0).runs.size(), 60U);
  }
}

}  // namespace
}  // namespace mullion::test
