#include "mullion/interop/schedule_file.h"

#include <gtest/gtest.h>

#include "mullion/interop/graph_file.h"
#include "tests/interop/folder.h"
#include "tests/support/errors.h"

namespace mullion::test {
namespace {

constexpr const char* tuned_graph = R"({"version": 1,
 "inputs": [{"name": "x", "dtype": "u8", "shape": [8, 8]}],
 "ops": [{"op": "cast", "in": ["x"], "out": ["real"], "to": "f32"},
         {"op": "stencil", "in": ["real"], "out": ["y"], "weights": [1, 2], "border": "edge"}],
 "outputs": ["y"]})";

Schedule sample_schedule() {
  return {Strategy::fused, {4}, {{"real", {2, 8}, false, true, 2}, {"y"}}};
}

std::string sample_schedule_json() { return to_json(sample_schedule(), parse_graph(tuned_graph)); }

TEST(ScheduleFile, MayListThePlannersTwinOfATensor) {
  const Graph graph = parse_graph(tuned_graph);
  const Schedule twin = {.groups = {{"real#channels_last"}}};
  EXPECT_EQ(parse_schedule(to_json(twin, graph), graph), twin);
  EXPECT_THROW(parse_schedule(to_json({.groups = {{"other#2"}}}, graph), graph), Error);
}

TEST(ScheduleFile, WhatIsSavedLoads) {
  const Graph graph = parse_graph(tuned_graph);
  const Folder folder;
  for (const Schedule& schedule : {Schedule(), sample_schedule()}) {
    save_schedule(folder / "s.json", schedule, graph);
    EXPECT_EQ(load_schedule(folder / "s.json", graph), schedule);
  }
}

TEST(ScheduleFile, FitsTheSameGraphInOtherWords) {
  const Graph graph = parse_graph(R"({"outputs": ["y"], "version": 1.0, "ops": [
    {"border": "EDGE", "op": "Stencil", "in": ["real"], "out": ["y"], "weights": [1.0, 2e0]},
    {"op": "cast", "in": ["x"], "out": ["real"], "to": "float32"}],
    "inputs": [{"name": "x", "dtype": "uint8", "shape": [8, 8]}]})");
  EXPECT_EQ(parse_schedule(sample_schedule_json(), graph), sample_schedule());
}

TEST(ScheduleFile, RefusesAnotherGraph) {
  for (const auto& [old, with] : {std::pair("[8, 8]", "[8, 9]"),
                                  {"u8", "i8"},
                                  {"edge", "wrap"},
                                  {"[1, 2]", "[1, 2, 1]"},
                                  {"[\"y\"]}", "[\"y\", \"real\"]}"}}) {
    const Graph other = parse_graph(replaced(tuned_graph, old, with));
    EXPECT_TRUE(throws(ErrorCode::bad_file, {"another graph"}, [&] {
      parse_schedule(sample_schedule_json(), other);
    })) << with;
  }
}

TEST(ScheduleFile, RefusesMistakesByName) {
  const Graph graph = parse_graph(tuned_graph);
  const auto refused = [&](const char* old, const char* with, const char* words,
                           ErrorCode code = ErrorCode::bad_file) {
    return throws(code, {"line ", words},
                  [&] { parse_schedule(replaced(sample_schedule_json(), old, with), graph); });
  };
  EXPECT_TRUE(refused("\"version\": 1", "\"version\": 2", "version 2", ErrorCode::unsupported));
  EXPECT_TRUE(refused("fused", "fuzed", "mean \"fused\""));
  EXPECT_TRUE(refused("slide", "slides", "mean \"slide\""));
  EXPECT_TRUE(refused("[2, 8]", "[0, 8]", "positive"));
  EXPECT_TRUE(refused("\"threads\": 2", "\"threads\": -2", "-2 threads"));
  EXPECT_TRUE(refused("\"real\"", "\"y\"", "listed twice"));
  EXPECT_TRUE(refused("\"real\"", "\"reel\"", "reel", ErrorCode::invalid_argument));
}

}  // namespace
}  // namespace mullion::test
