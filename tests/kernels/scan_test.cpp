#include <gtest/gtest.h>

#include <cmath>

#include "tests/kernels/planned_call.h"
#include "tests/support/errors.h"
#include "tests/support/run.h"
#include "tests/support/targets.h"

namespace mullion::test {
namespace {

template <class T>
std::vector<T> defined_scan(std::vector<T> y, const Shape& shape, int axis, ScanOptions options) {
  const std::int64_t stride = dense_strides(shape)[axis];
  const std::int64_t before = options.reverse ? stride : -stride;
  for (std::int64_t k = 0; k < std::ssize(y); ++k) {
    const std::int64_t i = options.reverse ? std::ssize(y) - 1 - k : k;
    if (k / stride % shape[axis] > 0) y[i] += static_cast<T>(options.decay) * y[i + before];
  }
  return y;
}

template <class T>
ElementBits bits_of_all(const std::vector<T>& values) {
  ElementBits bits(values.size());
  for (std::size_t i = 0; i < values.size(); ++i) std::memcpy(&bits[i], &values[i], sizeof(T));
  return bits;
}

Graph scan_graph(DType type, const Shape& shape, int axis, ScanOptions options) {
  Graph graph;
  graph.output(scan(graph.input("x", type, shape), axis, options));
  return graph;
}

template <class T>
void expect_definition(const Shape& shape, int axis, Random& random) {
  const ScanOptions options{std::is_integral_v<T> ? 1 : random.pick({1.0, 0.9, -0.5}),
                            random.percent(50)};
  std::vector<T> x(volume(shape));
  for (T& value : x) value = static_cast<T>(random.between(0, 9999)) / static_cast<T>(7);
  const Graph graph = scan_graph(dtype_of<T>, shape, axis, options);
  const ElementBits expected = bits_of_all(defined_scan(x, shape, axis, options));
  EXPECT_TRUE(run_planned(graph, {bits_of_all(x)}) == expected) << shape << axis;
  EXPECT_TRUE(run_planned(graph, {bits_of_all(x)}, &random) == expected) << shape << axis;
}

TEST(Scan, FollowsItsDefinitionToTheBit) {
  for_each_target([] {
    Random random(1);
    for (const Shape& shape : {Shape{300}, Shape{2, 150}, Shape{37, 171}, Shape{13, 140, 3}}) {
      for (int axis = 0; axis < shape.rank(); ++axis) {
        expect_definition<float>(shape, axis, random);
        expect_definition<double>(shape, axis, random);
        expect_definition<std::uint8_t>(shape, axis, random);
        expect_definition<std::uint32_t>(shape, axis, random);
      }
    }
  });
}

TEST(Scan, OfLongSequencesOfIntegersIsExact) {
  Random random(2);
  expect_definition<std::uint16_t>({70'001}, 0, random);
  expect_definition<std::uint64_t>({66'000, 3}, 0, random);
  expect_definition<std::uint32_t>({2, 73'728}, 1, random);
}

TEST(Scan, OfOneLongSequenceIsSharedAmongThreads) {
  const Plan planned = plan(scan_graph(DType::f32, {10'000'000}, 0, {}), {.threads = 2});
  EXPECT_EQ(planned.steps().back().threads, planned.threads());
  EXPECT_LT(planned.workspace_bytes(), 2 << 20);
}

TEST(Scan, OfLongSequencesOfFloatsIsAccurateAndIgnoresTiles) {
  Random random(3);
  const Shape shape = {70'001};
  std::vector<float> x(shape[0]);
  for (float& value : x) value = static_cast<float>(random.between(1, 999)) / 997;
  for (const ScanOptions options : {ScanOptions{1, false}, {0.999F, true}, {0.5, false}}) {
    const Graph graph = scan_graph(DType::f32, shape, 0, options);
    const auto exact = defined_scan<double>({x.begin(), x.end()}, shape, 0, options);
    const ElementBits got = run_planned(graph, {bits_of_all(x)});
    for (std::size_t i = 0; i < x.size(); ++i) {
      ASSERT_NEAR(std::bit_cast<float>(static_cast<std::uint32_t>(got[i])) / exact[i], 1, 1e-5);
    }
    EXPECT_TRUE(run_planned(graph, {bits_of_all(x)}, &random) == got);
  }
}

TEST(Scan, NeverForgetsAnInfinity) {
  std::vector<float> x(70'000, 1);
  x[5] = INFINITY;
  EXPECT_EQ(run_graph<float>(scan_graph(DType::f32, {70'000}, 0, {0.01}), {x}).back(), INFINITY);
}

TEST(Scan, ThatGrowsStaysZeroUntilItsFirstOtherElement) {
  std::vector<float> x(70'000, 0);
  x[69'990] = 1;
  for (const double decay : {8, -8}) {
    EXPECT_TRUE(run_graph<float>(scan_graph(DType::f32, {70'000}, 0, {decay}), {x}) ==
                defined_scan(x, {70'000}, 0, {decay}))
        << decay;
  }
}

TEST(Scan, IsValidUpToTheFirstInvalidElement) {
  Graph graph;
  const Value x = graph.input<float>("x", {4, 10}, {.valid = Box{{1, 4}, {0, 7}}});
  const Value forwards = graph.output(scan(x, 1));
  const Value backwards = graph.output(scan(x, 1, {.reverse = true}));
  const Plan planned = plan(graph);
  EXPECT_EQ(planned.valid(forwards).boxes(), (std::vector{Box{{1, 4}, {0, 7}}}));
  EXPECT_TRUE(planned.valid(backwards).boxes().empty());
}

TEST(Scan, RefusesADecayThatItCannotApply) {
  Graph graph;
  const Value n = graph.input<int>("n", {4});
  const Value x = graph.input<float>("x", {4});
  constexpr ErrorCode invalid = ErrorCode::invalid_argument;
  EXPECT_TRUE(throws(invalid, {"\"n\"", "cast"}, [&] { scan(n, 0, {.decay = 0.5}); }));
  EXPECT_TRUE(throws(invalid, {"decay", "finite"}, [&] { scan(x, 0, {.decay = 1e300}); }));
  EXPECT_TRUE(throws(invalid, {"axis 1"}, [&] { scan(x, 1); }));
}

}  // namespace
}  // namespace mullion::test
