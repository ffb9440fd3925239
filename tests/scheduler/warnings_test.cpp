// What a plan warns of.
#include <gtest/gtest.h>

#include <sstream>

#include "mullion/mullion.h"
#include "tests/support/errors.h"

namespace mullion::test {
namespace {

using Warnings = std::vector<std::string>;

Value box_sum(const Value& x, const std::string& name, const Border& border = {}) {
  return stencil(x, {3, 3}, std::vector<double>(9, 1), border).named(name);
}

TEST(Warnings, AnOutputThatIsValidNowhereNamesTheOpWhoseBorderIsUndefined) {
  Graph graph;
  const Value blurred =
      box_sum(box_sum(graph.input<float>("x", {8, 9}), "open"), "closed", Border::edge());
  graph.output("total", reduce(blurred * 2, Reduction::sum, {0, 1}));
  const std::string expected =
      R"(output "total" is valid nowhere, because the border of stencil "open" is undefined)";
  EXPECT_EQ(plan(graph).warnings(), Warnings{expected});
  std::ostringstream printed;
  printed << plan(graph);
  EXPECT_NE(printed.str().find("\nWarning: " + expected + "\n"), std::string::npos);
  EXPECT_TRUE(throws(ErrorCode::invalid_argument, {expected},
                     [&] { plan(graph, {.allow_valid_nowhere = false}); }));
}

TEST(Warnings, APartlyValidOutputSaysWhereAndWhyAndIsNoError) {
  Graph graph;
  const Value x = graph.input<float>("x", {8, 9}, {.valid = Box{{0, 6}, {0, 9}}});
  graph.output(box_sum(x, "y"));
  EXPECT_EQ(
      plan(graph, {.allow_valid_nowhere = false}).warnings(),
      Warnings{R"(output "y" is only partly valid, in [1, 5) x [1, 8), because input "x" is )"
               R"(valid only in [0, 6) x [0, 9), and the border of stencil "y" is undefined)"});
}

TEST(Warnings, ABorderThatWasCroppedAwayIsNotBlamed) {
  Graph graph;
  const Value inner = unpad(box_sum(graph.input<float>("x", {8, 9}), "first"), {{1, 1}, {1, 1}});
  graph.output("whole", inner);
  graph.output("empty", slice(box_sum(inner, "unused"), {{0, 0}}));
  EXPECT_EQ(plan(graph).warnings(), Warnings{});
  graph.output(box_sum(inner, "second"));
  EXPECT_EQ(plan(graph).warnings(),
            Warnings{R"(output "second" is only partly valid, in [1, 5) x [1, 6), because the )"
                     R"(border of stencil "second" is undefined)"});
}

TEST(Warnings, ALongChainNamesItsFirstFewCauses) {
  Graph graph;
  Value x = graph.input<float>("x", {8, 8});
  for (int k = 0; k < 50; ++k) x = box_sum(x, "s" + std::to_string(k));
  graph.output(x);
  EXPECT_EQ(plan(graph).warnings(),
            Warnings{R"(output "s49" is valid nowhere, because the border of stencil "s0" is )"
                     R"(undefined, the border of stencil "s1" is undefined, the border of stencil )"
                     R"("s2" is undefined, and more)"});
}

}  // namespace
}  // namespace mullion::test
