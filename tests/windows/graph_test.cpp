#include "mullion/windows/graph.h"

#include <gtest/gtest.h>

#include "mullion/windows/apply.h"
#include "mullion/windows/detail/dependency_order.h"
#include "mullion/windows/detail/graph_data.h"
#include "tests/support/errors.h"

namespace mullion::test {
namespace {

constexpr ErrorCode refused = ErrorCode::invalid_argument;

Value twice(const Value& x) {
  return elementwise<float>("twice", x, [](float a) { return 2 * a; });
}

TEST(Graph, FindsValuesByNameAndSuggestsTheNearest) {
  Graph graph;
  const Value image = graph.input<float>("image", {2, 3});
  const Value y = twice(image).named("y");
  EXPECT_EQ(graph.value("y"), y);
  EXPECT_EQ(graph.values(), (std::vector{image, y}));
  EXPECT_TRUE(throws(refused, {"did you mean \"image\""}, [&] { graph.value("imag"); }));
  EXPECT_TRUE(throws(refused, {"\"y\"", "twice"}, [&] { graph.input<float>("y", {}); }));
}

TEST(Graph, LetsAUserTakeAMadeUpName) {
  Graph graph;
  const Value unnamed = twice(graph.input<float>("x", {2}));
  const std::string name = unnamed.name();
  const Value taker = graph.input<float>(name, {1});
  EXPECT_EQ(graph.value(name), taker);
  EXPECT_EQ(graph.value(unnamed.name()), unnamed);
}

TEST(Graph, CopiesAnInputOrOutputThatIsOutputUnderAnotherName) {
  Graph graph;
  const Value x = graph.input<float>("x", {2});
  const Value y = twice(x);
  EXPECT_EQ(graph.output("y", y), y);
  EXPECT_EQ(graph.output("again", y).name(), "again");
  EXPECT_EQ(graph.output("same", x).name(), "same");
  EXPECT_EQ(x.name() + y.name(), "xy");
  EXPECT_EQ(graph.outputs().size(), 3U);
  EXPECT_TRUE(throws(refused, {"\"y\" is an output twice"}, [&] { graph.output(y); }));
}

TEST(Graph, KeepsItsOwnCopyOfAConstant) {
  Graph graph;
  int value = 4;
  const Value constant = graph.constant("c", View(&value, {}));
  value = 5;
  EXPECT_EQ(detail::GraphAccess::info(constant).constant->view<int>()(), 4);
}

TEST(Graph, RefusesWhatIsNotItsOwnOrCannotBeStored) {
  Graph graph;
  const Value foreign = Graph().input<float>("far", {2});
  EXPECT_EQ(foreign.shape(), Shape{2});
  EXPECT_TRUE(throws(refused, {"\"far\"", "another graph"}, [&] { graph.output(foreign); }));
  EXPECT_TRUE(throws(refused, {"empty"}, [&] { graph.output(Value()); }));
  EXPECT_TRUE(throws(refused, {"[0, 3)", "\"x\""}, [&] {
    graph.input<float>("x", {2}, {.valid = Box{{0, 3}}});
  }));
  EXPECT_TRUE(throws(ErrorCode::limit, {"\"x\""},
                     [&] { graph.input<float>("x", {std::int64_t{1} << 61}); }));
  EXPECT_TRUE(graph.values().empty());
}

// Each test spoils one part of a good declaration.
class Declaration : public ::testing::Test {
 protected:
  ::testing::AssertionResult is_refused(std::initializer_list<std::string_view> words) {
    const auto result = throws(refused, words, [&] { mullion::apply(kernel, {x}, {"y"}); });
    EXPECT_EQ(graph.values().size(), 1U);
    return result;
  }

  Graph graph;
  Value x = graph.input<std::uint8_t>("x", {4, 6});
  Kernel kernel{"k", {Read{}}, {{DType::f32, {4, 6}}}, {}, {}, [](const Call&) {}};
};

TEST_F(Declaration, NeedsAReadForEachInput) {
  kernel.reads.emplace_back();
  EXPECT_TRUE(is_refused({"k \"y\"", "2 reads", "1 inputs"}));
}

TEST_F(Declaration, NeedsAWindowOnAnAxisOfAnotherExtent) {
  kernel.writes[0].shape = {4, 5};
  EXPECT_TRUE(is_refused({"\"x\" (u8[4, 6])", "axis 1", "declare a window"}));
}

TEST_F(Declaration, NeedsWritesThatNeitherOverlapNorLeaveHoles) {
  kernel.domain = Shape{4, 6};
  kernel.writes[0].window = relative({{0, 1}});
  EXPECT_TRUE(is_refused({"overlap", "axis 1"}));
  kernel.writes[0].window = {{.scale = 2}};
  EXPECT_TRUE(is_refused({"holes", "axis 1"}));
  kernel.writes[0].window = relative({{1, 1}});
  EXPECT_TRUE(is_refused({"holes", "[1, 7)"}));
  kernel.writes[0].window = whole(1);
  EXPECT_TRUE(is_refused({"overlap", "unsplit_axes"}));
}

TEST_F(Declaration, NeedsABorderThatFitsTheTypeAndTheWindow) {
  kernel.reads[0] = {relative({{-1, 1}}), Border::constant(256)};
  EXPECT_TRUE(is_refused({"u8", "256"}));
  kernel.reads[0].border = {{Mode::edge, Mode::wrap}};
  EXPECT_TRUE(is_refused({"2 modes"}));
}

TEST_F(Declaration, NeedsOptionsThatAgree) {
  kernel.options = {.step = {4}, .max_tile = {3}};
  EXPECT_TRUE(is_refused({"max_tile", "step"}));
  kernel.options = {.max_tile = {5}, .unsplit_axes = {-1}};
  EXPECT_TRUE(is_refused({"axis 1 is unsplit"}));
  kernel.options = {.unsplit_axes = {2}};
  EXPECT_TRUE(is_refused({"unsplit axis 2"}));
  kernel.options = {.alignment = 24};
  EXPECT_TRUE(is_refused({"alignment", "24"}));
}

TEST(DependencyOrder, PutsEachItemAfterWhatItNeedsOrGivesACycle) {
  const std::vector<detail::Dependency> chain = {{2, 0}, {0, 1}};
  EXPECT_EQ(detail::dependency_order(3, chain).order, (std::vector{2, 0, 1}));
  EXPECT_EQ(detail::dependency_order(3, {}).order, (std::vector{0, 1, 2}));
  const std::vector<detail::Dependency> loop = {{0, 1}, {1, 2}, {2, 1}};
  detail::Ordering ordering = detail::dependency_order(3, loop);
  std::sort(ordering.cycle.begin(), ordering.cycle.end());
  EXPECT_TRUE(ordering.order.empty());
  EXPECT_EQ(ordering.cycle, (std::vector{1, 2}));
}

}  // namespace
}  // namespace mullion::test
