#include <gtest/gtest.h>

#include "mullion/interop/graph_file.h"
#include "tests/support/errors.h"
#include "tests/support/run.h"

namespace mullion::test {
namespace {

// A loop that doubles x, with these fields besides its body.
std::string doubling_file(const std::string& fields) {
  return R"({"version": 1,
    "inputs": [{"name": "x", "dtype": "i64", "shape": []}, {"name": "n", "dtype": "i64", "shape": []}],
    "ops": [{"op": "iterate", )" +
         fields + R"(, "body": {
      "inputs": [{"name": "x", "dtype": "i64", "shape": []}],
      "ops": [{"op": "add", "in": ["x", "x"], "out": ["next"]},
              {"op": "gt", "in": ["next"], "out": ["large"], "scalar": 100}],
      "outputs": ["next"]}}],
    "outputs": ["y"]})";
}

std::int64_t run_doubling(const std::string& fields) {
  const Graph saved_again = parse_graph(to_json(parse_graph(doubling_file(fields))));
  return run_graph<std::int64_t>(saved_again, {{1}, {4}}).at(0);
}

TEST(LoopFile, HoldsEveryWayToEnd) {
  EXPECT_EQ(run_doubling(R"("in": ["x"], "out": ["y"], "count": 3)"), 8);
  EXPECT_EQ(run_doubling(R"("in": ["x", "n"], "out": ["y"])"), 16);
  EXPECT_EQ(run_doubling(R"("in": ["x"], "out": ["y"], "count": 30, "until": "large")"), 128);
  EXPECT_EQ(
      run_doubling(R"("in": ["x"], "out": ["z", "y"], "count": 30, "until": "large", "every": 5)"),
      10);
}

TEST(LoopFile, HoldsNestedLambdasAndTheirCaptures) {
  Graph graph;
  const Value x = graph.input<float>("x\n", {2});
  const float values[] = {1, 10};
  const Value c = graph.constant("c", AnyView(values, DType::f32, {2}));
  graph.output("y", iterate(x, 2, [&](const Value& u) {
                 return iterate(u, 3, [&](const Value& v) { return v + c + x; });
               }));
  const std::string json = to_json(graph);
  EXPECT_EQ(to_json(parse_graph(json)), json);
  EXPECT_EQ(run_graph<float>(parse_graph(json), {{1, 2}}), (std::vector<float>{13, 74}));
}

TEST(LoopFile, RefusesByName) {
  const auto refused = [](ErrorCode code, const std::string& fields, std::string_view words) {
    return throws(code, {"iterate \"y\"", words},
                  [&] { parse_graph(doubling_file(R"("out": ["y"], )" + fields)); });
  };
  using enum ErrorCode;
  EXPECT_TRUE(refused(invalid_argument, R"("in": ["x"])", "\"count\""));
  EXPECT_TRUE(refused(invalid_argument, R"("in": [], "count": 1)", "has 0 inputs"));
  EXPECT_TRUE(refused(invalid_argument, R"("in": ["x"], "count": -1)", "negative"));
  EXPECT_TRUE(refused(invalid_argument, R"("in": ["x"], "count": 1, "until": "next")", "bool"));
  EXPECT_TRUE(refused(bad_file, R"("in": ["x"], "count": 1, "until": "lage")", "\"large\"?"));
  EXPECT_TRUE(refused(bad_file, R"("in": ["x"], "count": 1, "every": 2)", "\"until\""));
  EXPECT_TRUE(refused(bad_file, R"("in": ["x"], "cuont": 1)", "\"cuont\""));
}

}  // namespace
}  // namespace mullion::test
