#include <gtest/gtest.h>

#include <bit>
#include <cfloat>
#include <cmath>
#include <vector>

#include "mullion/kernels/ops.h"
#include "tests/kernels/planned_call.h"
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

ElementBits run_reduction(const ReduceCase& test, Random* random = nullptr) {
  Graph graph;
  graph.output(reduce(graph.input("x", test.type, test.shape), test.kind, test.axes,
                      {.keep_dims = test.keep_dims}));
  return run_planned(graph, {test.elements}, random);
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

void fill_with_one_nan_at_most(ReduceCase& test, Random& random) {
  test.elements.resize(volume(test.shape));
  const int nan_at = random.below(3 * std::ssize(test.elements));
  for (int i = 0; i < std::ssize(test.elements); ++i) {
    const double x = i == nan_at ? NAN : static_cast<double>(random.between(-999, 999)) / 997;
    test.elements[i] = test.type == DType::f64 ? std::bit_cast<std::uint64_t>(x) : random.bits();
    if (test.type == DType::f32)
      test.elements[i] = std::bit_cast<std::uint32_t>(static_cast<float>(x));
  }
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
  fill_with_one_nan_at_most(test, random);
  return test;
}

void expect_reduction(const ReduceCase& test, Random& random) {
  SCOPED_TRACE(testing::Message() << test.type << test.shape << ", kind "
                                  << static_cast<int>(test.kind));
  const ElementBits got = run_reduction(test);
  const std::vector<ElementBits> sequences = sequences_of(test);
  ASSERT_EQ(got.size(), sequences.size());
  const bool rounds = is_float(test.type) && test.kind <= Reduction::mean;
  const double error = (test.type == DType::f32 ? 1e-6 : 1e-14) * std::sqrt(sequences[0].size());
  for (std::size_t i = 0; i < got.size(); ++i) {
    const long double want = defined_reduction(test.type, test.kind, sequences[i]);
    const long double found = number_in(test.type, got[i]);
    ASSERT_TRUE(std::isnan(want) ? std::isnan(found) : std::abs(found - want) <= rounds * error)
        << found << " is not " << want << ", at " << i;
  }
  for (int layout = 0; layout < 2; ++layout) ASSERT_EQ(run_reduction(test, &random), got);
}

TEST(Reduce, FollowsItsDefinitionAndIgnoresTilesAndStrides) {
  for_each_target([] {
    for (int seed = 0; seed < 400; ++seed) {
      Random random(seed);
      const ReduceCase test = random_reduction(random);
      expect_reduction(test, random);
    }
  });
}

// All are carried, and have short last blocks.
TEST(Reduce, FollowsItsDefinitionInBlocks) {
  const std::pair<Shape, Axes> forms[] = {
      {{40'961}, {0}},    {{19, 2051}, {0, 1}},   {{21, 1030, 3}, {0, 1}},       {{270, 257}, {0}},
      {{2, 33'003}, {1}}, {{7000, 2, 5}, {0, 2}}, {{9, 5, 300, 3}, {0, 1, 2, 3}}};
  Random random(1);
  for (const auto& [shape, axes] : forms) {
    for (const auto& [type, kind] : {std::pair(DType::f32, Reduction(random.below(2))),
                                     {DType::f64, Reduction(random.below(4))},
                                     {DType::i32, random.pick({Reduction::sum, Reduction::min})}}) {
      ReduceCase test{type, shape, kind, axes, random.percent(50)};
      fill_with_one_nan_at_most(test, random);
      expect_reduction(test, random);
    }
  }
}

void expect_positions(DType type, const Shape& shape, int axis, Random& random) {
  const bool greatest = random.percent(50);
  ReduceCase test{type, shape, Reduction::max, {axis}};
  const std::int64_t spread = random.pick({2, 100});  // Ties are many or few.
  for (std::int64_t i = 0; i < volume(shape); ++i) {
    const bool nan = is_float(type) && random.below(2 * shape[axis]) == 0;
    const bool rare = random.below(shape[axis]) < 3;
    const std::int64_t drawn = random.between(-spread, spread) / (rare ? 1 : 2);
    const auto number = static_cast<double>(drawn);
    test.elements.push_back(bits_for(type, nan ? NAN : number));
  }
  ElementBits expected;
  for (const ElementBits& sequence : sequences_of(test)) {
    const auto best = defined_reduction(type, greatest ? Reduction::max : Reduction::min, sequence);
    const auto is_best = [&](std::uint64_t bits) {
      return number_in(type, bits) == best || std::isnan(number_in(type, bits));
    };
    expected.push_back(std::find_if(sequence.begin(), sequence.end(), is_best) - sequence.begin());
  }
  Graph graph;
  const Value x = graph.input("x", type, shape);
  const PositionOptions options{.keep_dims = random.percent(50)};
  graph.output(greatest ? argmax(x, axis, options) : argmin(x, axis, options));
  EXPECT_EQ(run_planned(graph, {test.elements}), expected) << type << shape << axis;
  EXPECT_EQ(run_planned(graph, {test.elements}, &random), expected) << type << shape << axis;
}

TEST(Reduce, FindsTheFirstExtremeOrNaN) {
  for_each_target([] {
    Random random(1);
    for (const Shape& shape : {Shape{100, 3}, Shape{21, 70}, Shape{300, 33}, Shape{5, 20, 4}}) {
      for (int axis = 0; axis < shape.rank(); ++axis) {
        expect_positions(random.pick({DType::f32, DType::f64}), shape, axis, random);
        expect_positions(DType(random.between(1, 8)), shape, axis, random);
      }
    }
  });
}

TEST(Reduce, FindsTheFirstExtremeAmongBlocks) {
  Random random(2);
  expect_positions(DType::f32, {40'961}, 0, random);
  expect_positions(DType::f64, {9000, 3}, 0, random);
  expect_positions(DType::i32, {2, 33'003}, 1, random);
  expect_positions(DType::u64, {330, 130}, 0, random);
}

TEST(Reduce, APositionIsAlongOneAxisAndOfAnyFloat) {
  Graph graph;
  const Value x = graph.input("x", DType::f16, {2, 0, 3});
  EXPECT_EQ(argmax(x, -1).type(), DType::i64);
  EXPECT_TRUE(throws(ErrorCode::invalid_argument, {"axis 1", "empty"}, [&] { argmin(x, 1); }));
  EXPECT_TRUE(throws(ErrorCode::invalid_argument, {"one axis", "\"x\""}, [&] {
    apply_op("reduce", {x}, {{"kind", "argmax"}, {"axes", Attribute::List{0, 2}}});
  }));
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
  EXPECT_EQ(run_reduction({DType::f32, {2, 0}, Reduction::sum, {1}}), (ElementBits{0, 0}));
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

TEST(Reduce, ACarriedMeanOfTheLargestNumbersIsThatNumber) {
  for (const auto& [type, largest] :
       {std::pair<DType, double>(DType::f32, FLT_MAX), {DType::f64, DBL_MAX}}) {
    for (const Shape& shape : {Shape{40'961}, Shape{12'000, 3}, Shape{1100, 64}}) {
      const ElementBits elements(volume(shape), bits_for(type, largest));
      for (const std::uint64_t mean :
           run_reduction({type, shape, Reduction::mean, {0}, false, elements})) {
        EXPECT_NEAR(static_cast<double>(number_in(type, mean) / largest), 1, 1e-14)
            << type << shape;
      }
    }
  }
}

TEST(Reduce, AMeanSurvivesATotalPastF32) {
  const ElementBits elements(100'000, std::bit_cast<std::uint32_t>(1e34F));
  const ElementBits mean =
      run_reduction({DType::f32, {100'000}, Reduction::mean, {0}, false, elements});
  EXPECT_NEAR(number_in(DType::f32, mean[0]), 1e34, 2e28);
}

}  // namespace
}  // namespace mullion::test
