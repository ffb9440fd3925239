#include <gtest/gtest.h>

#include <bit>
#include <cfloat>
#include <cmath>
#include <vector>

#include "mullion/kernels/ops.h"
#include "tests/kernels/direct_call.h"
#include "tests/support/errors.h"
#include "tests/support/targets.h"

namespace mullion::test {
namespace {

struct ReduceCase {
  DType type;
  Shape shape;
  Reduction kind;
  Axes axes;
  bool keep_dims = false;
  ElementBits elements = {};

  bool reduces(int axis) const { return std::count(axes.begin(), axes.end(), axis) > 0; }
};

// In one call on dense memory; or, with `random`, in tiles on any layout.
ElementBits run_reduction(const ReduceCase& test, Random* random = nullptr) {
  Graph graph;
  const Value y = reduce(graph.input("x", test.type, test.shape), test.kind, test.axes,
                         {.keep_dims = test.keep_dims});
  GuardedOperand in(test.type, test.shape, random);
  const GuardedOperand out(test.type, y.shape(), random);
  in.write(test.elements);
  std::vector<Box> tiles = {out.view().box()};
  for (int axis = 0; random && axis < y.shape().rank(); ++axis) {
    const std::int64_t cut = random->below(y.shape()[axis]);
    for (std::size_t k = tiles.size(); k > 0 && cut > 0; --k) {
      tiles.push_back(tiles[k - 1]);
      tiles[k - 1][axis].hi = tiles.back()[axis].lo = cut;
    }
  }
  const auto& compute = std::get<detail::Compute>(producer_of(y).body);
  for (const Box& tile : tiles) {
    const AnyView from = in.view().crop(detail::touched(compute.reads[0], tile));
    const AnyView to = out.view().crop(tile);
    compute.kernel.run({.tile = tile, .inputs = {&from, 1}, .outputs = {&to, 1}});
  }
  EXPECT_TRUE(out.guards_are_intact());
  return out.read();
}

// The elements that make up each result.
std::vector<ElementBits> sequences_of(const ReduceCase& test) {
  std::vector<ElementBits> sequences;
  auto element = test.elements.begin();
  detail::for_each_index(box_of(test.shape), [&](const Index& index) {
    std::size_t result = 0;
    for (int axis = 0; axis < index.rank(); ++axis) {
      if (!test.reduces(axis)) result = result * test.shape[axis] + index[axis];
    }
    if (result == sequences.size()) sequences.emplace_back();
    sequences[result].push_back(*element++);
  });
  return sequences;
}

long double defined_reduction(DType type, Reduction kind, const ElementBits& sequence) {
  std::uint64_t wrapped = 0;
  long double sum = 0;
  long double extreme = number_in(type, sequence[0]);
  for (const std::uint64_t bits : sequence) {
    const long double x = number_in(type, bits);
    wrapped += bits;
    sum += x;
    if (std::isnan(x) || (kind == Reduction::max ? x > extreme : x < extreme)) extreme = x;
  }
  if (kind == Reduction::max || kind == Reduction::min) return extreme;
  if (!is_float(type)) return number_in(type, wrapped);
  return kind == Reduction::mean ? sum / sequence.size() : sum;
}

ReduceCase random_reduction(Random& random) {
  ReduceCase test{.type = random.percent(50) ? DType::f32 : DType(random.between(1, 8)),
                  .kind = Reduction(random.below(4)),
                  .keep_dims = random.percent(50)};
  if (test.type != DType::f32 && (test.kind == Reduction::mean || random.percent(15))) {
    test.type = DType::f64;
  }
  for (int rank = random.below(5); rank > 0; --rank) {
    const std::int64_t extent = random.pick({1, 2, 3, 5, 9, 17, 33, 70, 300, 2051});
    if (volume(test.shape) * extent > 20000) continue;
    if (random.percent(50)) test.axes.push_back(test.shape.rank());
    test.shape.push_back(extent);
  }
  test.elements.resize(volume(test.shape));
  const int nan_at = random.below(3 * std::ssize(test.elements));
  for (int i = 0; i < std::ssize(test.elements); ++i) {
    const double x = i == nan_at ? NAN : static_cast<double>(random.between(-999, 999)) / 997;
    test.elements[i] = test.type == DType::f64 ? std::bit_cast<std::uint64_t>(x) : random.bits();
    if (test.type == DType::f32)
      test.elements[i] = std::bit_cast<std::uint32_t>(static_cast<float>(x));
  }
  return test;
}

TEST(Reduce, FollowsItsDefinitionAndIgnoresTilesAndStrides) {
  for_each_target([] {
    for (int seed = 0; seed < 400; ++seed) {
      Random random(seed);
      const ReduceCase test = random_reduction(random);
      SCOPED_TRACE(testing::Message() << "seed " << seed << ", " << test.type << test.shape);
      const ElementBits got = run_reduction(test);
      const std::vector<ElementBits> sequences = sequences_of(test);
      ASSERT_EQ(got.size(), sequences.size());
      const bool rounds = is_float(test.type) && test.kind <= Reduction::mean;
      const double error =
          (test.type == DType::f32 ? 1e-6 : 1e-14) * std::sqrt(sequences[0].size());
      for (std::size_t i = 0; i < got.size(); ++i) {
        const long double want = defined_reduction(test.type, test.kind, sequences[i]);
        const long double found = number_in(test.type, got[i]);
        ASSERT_TRUE(std::isnan(want) ? std::isnan(found) : std::abs(found - want) <= rounds * error)
            << found << " is not " << want << ", at " << i;
      }
      for (int layout = 0; layout < 2; ++layout) ASSERT_EQ(run_reduction(test, &random), got);
    }
  });
}

TEST(Reduce, LongF32SumsStayAccurate) {
  // Added one by one, these would be off by a part in a thousand.
  for (const Shape& shape : {Shape{200000}, Shape{100000, 3}, Shape{30000, 16}}) {
    const ElementBits tenths(volume(shape), std::bit_cast<std::uint32_t>(0.1F));
    for (const std::uint64_t mean :
         run_reduction({DType::f32, shape, Reduction::mean, {0}, false, tenths})) {
      EXPECT_NEAR(number_in(DType::f32, mean), 0.1, 2e-7);
    }
  }
}

TEST(Reduce, OnlyASumTakesAnEmptyAxis) {
  Graph graph;
  const Value x = graph.input<float>("x", {2, 0});
  const GuardedOperand out(DType::f32, {2});
  const AnyView in(static_cast<const void*>(nullptr), DType::f32, {2, 0});
  kernel_of(producer_of(reduce(x, Reduction::sum, {1})))
      .run({.tile = out.view().box(), .inputs = {&in, 1}, .outputs = {&out.view(), 1}});
  EXPECT_EQ(out.read(), (ElementBits{0, 0}));
  EXPECT_EQ(reduce(x, Reduction::max, {0}).shape(), Shape{0});
  EXPECT_TRUE(throws(ErrorCode::invalid_argument, {"axis 1", "\"x\"", "empty"},
                     [&] { reduce(x, Reduction::max, {-1}); }));
}

TEST(Reduce, RefusesTheMeanOfIntegers) {
  Graph graph;
  EXPECT_TRUE(throws(ErrorCode::invalid_argument, {"\"n\"", "cast"},
                     [&] { reduce(graph.input<int>("n", {4}), Reduction::mean, {0}); }));
}

TEST(Reduce, AMeanOfFiniteNumbersDoesNotOverflow) {
  const std::pair<Shape, Axes> forms[] = {{{2}, {0}},          {{5000}, {0}},    {{700, 3}, {0}},
                                          {{100, 70}, {0}},    {{70, 128}, {1}}, {{37, 3}, {1}},
                                          {{6, 5, 40}, {0, 2}}};
  for_each_target([&] {
    Random random(1);
    for (const auto& [shape, axes] : forms) {
      for (const DType type : {DType::f32, DType::f64}) {
        const auto bits = [&](double x) {
          return type == DType::f32 ? std::bit_cast<std::uint32_t>(static_cast<float>(x))
                                    : std::bit_cast<std::uint64_t>(x);
        };
        const double largest = type == DType::f32 ? FLT_MAX : DBL_MAX;
        ReduceCase test{type, shape, Reduction::mean, axes};
        for (std::int64_t i = 0; i < volume(shape); ++i) {
          test.elements.push_back(bits(largest * random.pick({1.0, 1.0, 0.75, -0.5})));
        }
        if (shape.rank() > 1) test.elements[1] = bits(-INFINITY);
        const ElementBits got = run_reduction(test);
        const std::vector<ElementBits> sequences = sequences_of(test);
        for (std::size_t i = 0; i < got.size(); ++i) {
          const long double want = defined_reduction(type, Reduction::mean, sequences[i]);
          const long double found = number_in(type, got[i]);
          ASSERT_TRUE(found == want ||
                      std::abs(found - want) <= largest * (type == DType::f32 ? 1e-6 : 1e-14))
              << found << " is not " << want << ", in " << type << shape;
        }
        ASSERT_EQ(run_reduction(test, &random), got);
      }
    }
  });
}

TEST(Reduce, AMeanSurvivesATotalPastF32) {
  const ElementBits elements(100'000, std::bit_cast<std::uint32_t>(1e34F));
  EXPECT_EQ(run_reduction({DType::f32, {100'000}, Reduction::mean, {0}, false, elements}),
            ElementBits{elements[0]});
}

}  // namespace
}  // namespace mullion::test
