// The op functions that are newer than release 1.0, and the programs that had their names first.
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <stack>

#include "mullion/mullion.h"
#include "tests/support/errors.h"
#include "tests/support/run.h"

// Each function stands for one that a program might have. It gives 7, where ours gives a Value.
namespace older_programs {

namespace exact {
int clamp(const mullion::Value&, double, double) { return 7; }
int stack_along(const std::vector<mullion::Value>&, int) { return 7; }
int operator+=(mullion::Value&, const mullion::Value&) { return 7; }
int operator*=(mullion::Value&, float) { return 7; }
}  // namespace exact

namespace converting {
int clamp(const mullion::Operand&, mullion::Scalar, mullion::Scalar) { return 7; }
int stack_along(std::initializer_list<mullion::Value>, std::int64_t) { return 7; }
int operator+=(mullion::Value&, const mullion::Operand&) { return 7; }
int operator*=(mullion::Value&, mullion::Scalar) { return 7; }
}  // namespace converting

namespace generic {
template <class T, class Bound>
int clamp(T, Bound, Bound) {
  return 7;
}
template <class Axis>
int stack_along(const std::vector<mullion::Value>&, Axis) {
  return 7;
}
template <class T>
int operator+=(mullion::Value&, const T&) {
  return 7;
}
template <class T, class U>
int operator*=(T&, U) {
  return 7;
}
}  // namespace generic

#define EXPECT_OWN_FUNCTIONS_WIN(own)     \
  {                                       \
    using namespace own;                  \
    using namespace mullion;              \
    EXPECT_EQ(clamp(x, 0, 1), 7);         \
    EXPECT_EQ(clamp(x + x, 0.F, 1.F), 7); \
    EXPECT_EQ(stack_along({x, x}, 0), 7); \
    EXPECT_EQ(x += x, 7);                 \
    EXPECT_EQ(x *= 2, 7);                 \
  }

TEST(NewerOps, GiveWayToAProgramsOwnFunctions) {
  mullion::Graph graph;
  mullion::Value x = graph.input<float>("x", {3});
  EXPECT_OWN_FUNCTIONS_WIN(exact)
  EXPECT_OWN_FUNCTIONS_WIN(converting)
  EXPECT_OWN_FUNCTIONS_WIN(generic)
}

template <class T>
concept FindsClamp = requires(T x) {
  clamp(x, 0, 1);
};

TEST(NewerOps, AreHiddenFromArgumentDependentLookupButOperatorsAreNot) {
  EXPECT_FALSE(FindsClamp<mullion::Value>);
  mullion::Graph graph;
  const mullion::Value input = graph.input<float>("x", {3});
  mullion::Value x = input;
  EXPECT_EQ(&(x += 1), &x);
  EXPECT_NE(x, input);
}

TEST(NewerOps, LeaveTheStandardLibraryAlone) {
  using namespace std;
  using namespace mullion;
  EXPECT_EQ(clamp(5, 0, 3), 3);
  EXPECT_EQ(clamp(-0.5, 0.0, 1.0), 0.0);
  EXPECT_TRUE(stack<int>().empty());
  Graph graph;
  EXPECT_EQ(clamp(graph.input<float>("x", {3}), 0, 1).shape(), Shape{3});
}

}  // namespace older_programs

namespace mullion::test {
namespace {

TEST(NewerOps, CompoundAssignmentsRebindTheValue) {
  Graph graph;
  const Value x = graph.input<float>("x", {3});
  Value y = x;
  y += 4;
  y *= x;
  y -= 1.5;
  y /= 2;
  y -= x;
  graph.output(y);
  EXPECT_EQ(run_graph<float>(graph, {{0, 1, 2}}), (std::vector<float>{-0.75, 0.75, 3.25}));
}

TEST(NewerOps, ClampTakesNumbersAndTensors) {
  Graph graph;
  const Value x = graph.input<int>("x", {2, 3});
  graph.output(clamp(x, 1, graph.input<int>("high", {3})));
  EXPECT_EQ(run_graph<int>(graph, {{-5, 2, 9, 7, 7, 0}, {3, 4, 5}}),
            (std::vector{1, 2, 5, 3, 4, 1}));
  EXPECT_TRUE(throws(ErrorCode::invalid_argument, {"0.5", "i32"}, [&] { clamp(x, 0.5, 2); }));
}

TEST(NewerOps, StackAlongAddsAnAxisAnywhere) {
  const std::pair<int, std::vector<int>> cases[] = {{0, {1, 2, 3, 4, 5, 6, 7, 8, 1, 2, 3, 4}},
                                                    {1, {1, 2, 5, 6, 1, 2, 3, 4, 7, 8, 3, 4}},
                                                    {-1, {1, 5, 1, 2, 6, 2, 3, 7, 3, 4, 8, 4}}};
  for (const auto& [axis, expected] : cases) {
    Graph graph;
    const Value a = graph.input<int>("a", {2, 2});
    const Value y = graph.output(stack_along({a, graph.input<int>("b", {2, 2}) + 4, a}, axis));
    Shape shape = {2, 2, 2};
    shape[(axis + 3) % 3] = 3;
    EXPECT_EQ(y.shape(), shape);
    for (const Strategy strategy : all_strategies) {
      EXPECT_EQ(run_graph<int>(graph, {{1, 2, 3, 4}, {1, 2, 3, 4}}, {.schedule = {strategy}}),
                expected);
    }
  }
}

TEST(NewerOps, StackAlongTakesScalarsAndEmptyTensorsAndRefusesMisfits) {
  Graph graph;
  const Value a = graph.input<int>("a", {});
  graph.output(stack_along(std::vector{a + 1, a}, 0));
  EXPECT_EQ(run_graph<int>(graph, {{4}}), (std::vector{5, 4}));
  const Value none = graph.input<int>("none", {0});
  EXPECT_EQ(stack_along({none, none}, 1).shape(), (Shape{0, 2}));
  const Value row = graph.input<int>("row", {3});
  constexpr ErrorCode refused = ErrorCode::invalid_argument;
  EXPECT_TRUE(throws(refused, {"stack", "differ in shape"}, [&] { stack_along({row, none}, 0); }));
  EXPECT_TRUE(throws(refused, {"stack", "axis 2"}, [&] { stack_along({row}, 2); }));
  EXPECT_TRUE(throws(refused, {"stack", "1 input"}, [&] { stack_along(std::vector<Value>{}, 0); }));
  const Value full = graph.input<int>("full", Shape::filled(max_rank, 1));
  EXPECT_TRUE(throws(ErrorCode::limit, {"stack"}, [&] { stack_along({full}, 0); }));
}

}  // namespace
}  // namespace mullion::test
