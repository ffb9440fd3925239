// A user's op under the name of a built-in one that is newer than release 1.0.
#include <gtest/gtest.h>

#include <algorithm>

#include "mullion/interop/graph_file.h"
#include "tests/support/errors.h"
#include "tests/support/run.h"

namespace mullion::test {
namespace {

std::function<Kernel(OpArgs&)> adding(float number) {
  return [number](OpArgs& args) {
    return Kernel{.reads = {Read{}},
                  .writes = {{DType::f32, args.input(0).shape()}},
                  .run = on_views([number](View<float> out, View<const float> in) {
                    for (const std::int64_t i : out.box()[0]) out(i) = in(i) + number;
                  })};
  };
}

void check(bool holds, const char* what) {
  if (!holds) throw std::logic_error(what);
}

// Registers `name`, which adds 10. Then builds, saves and loads a graph with both kinds of op.
void shadow(const std::string& name, const std::string& qualified) {
  register_op(name, adding(10));
  Graph graph;
  const Value x = graph.input<float>("x", {2});
  graph.output(stack_along({x, apply_op(name, {x})[0]}, 0));
  const std::string json = to_json(graph);
  check(json.find("\"op\": \"" + qualified + "\"") != std::string::npos, "qualified");
  const std::vector<float> expected = {1, 2, 11, 12};
  check(run_graph<float>(graph, {{1, 2}}) == expected, "built");
  check(run_graph<float>(parse_graph(json), {{1, 2}}) == expected, "loaded");
  check(to_json(parse_graph(json)) == json, "saved again");
}

// Ops are never unregistered, so this runs in a process of its own.
TEST(ShadowingDeathTest, TheUsersOpWinsByNameAndASavedGraphKeepsBoth) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto in_child = [] {
    const std::size_t names = registered_ops().size();
    shadow("Stack", "mullion.stack");
    check(registered_ops().size() == names, "listed once");
    check(throws(ErrorCode::invalid_argument, {"already"}, [] { register_op("STACK", adding(1)); }),
          "taken");
    shadow("mullion.stack", "mullion.mullion.stack");
    std::exit(0);
  };
  EXPECT_EXIT(in_child(), ::testing::ExitedWithCode(0), "");
}

TEST(Shadowing, AQualifiedNameNeedsNoShadowAndIsSavedPlain) {
  Graph graph;
  const Value x = graph.input<float>("x", {2});
  graph.output(apply_op("Mullion.stack", {x, apply_op("mullion.neg", {x})[0]}, {{"axis", 1}})[0]);
  EXPECT_EQ(to_json(graph).find("mullion."), std::string::npos);
  EXPECT_EQ(run_graph<float>(parse_graph(to_json(graph)), {{1, 2}}),
            (std::vector<float>{1, -1, 2, -2}));
}

TEST(Shadowing, TheNamesOfRelease1StayRefused) {
  EXPECT_TRUE(
      throws(ErrorCode::invalid_argument, {"\"sqrt\""}, [] { register_op("Sqrt", adding(1)); }));
}

}  // namespace
}  // namespace mullion::test
