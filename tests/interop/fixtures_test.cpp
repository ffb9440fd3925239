// The files in fixtures/ are version 1 of the formats, and must open for ever. Never edit them.
// The graph uses every op and field. Its result was computed, and saved, by NumPy.
#include <gtest/gtest.h>

#include "mullion/interop/graph_file.h"
#include "mullion/interop/schedule_file.h"
#include "mullion/interop/tensor_file.h"
#include "tests/interop/elements.h"
#include "tests/interop/folder.h"
#include "tests/support/run.h"

namespace mullion::test {
namespace {

std::filesystem::path fixture(std::string_view name) {
  return std::filesystem::path(MULLION_SOURCE_DIR) / "tests/interop/fixtures" / name;
}

void expect_stored_result(const Graph& graph, const Schedule& schedule) {
  const Shape shape = {4, 6};
  std::vector<float> x = ramp<float>(shape);
  std::vector<float> cache = x;
  std::vector<std::uint8_t> q = ramp<std::uint8_t>(shape);
  const Plan planned = plan(graph, {.schedule = schedule});
  Tensor y = planned.allocate("y");
  const View<float> updated(cache.data(), shape);
  Executor(planned).run(
      {View<float>(x.data(), shape), updated, AnyView(q.data(), Type(DType::u8, {0.5, 3}), shape)},
      {y, updated});
  EXPECT_EQ(elements_of<float>(y), elements_of<float>(load_tensor(fixture("graph_v1_y.npy"))));
}

TEST(Fixtures, TheVersion1GraphGivesItsResult) {
  for (const Strategy strategy : all_strategies) {
    expect_stored_result(load_graph(fixture("graph_v1.json")), {strategy});
  }
}

TEST(Fixtures, TheVersion1GraphGivesItsResultAfterSaving) {
  expect_stored_result(parse_graph(to_json(load_graph(fixture("graph_v1.json")))), {});
}

TEST(Fixtures, TheVersion1ScheduleOpensAndRuns) {
  const Graph graph = load_graph(fixture("graph_v1.json"));
  const Schedule schedule = load_schedule(fixture("schedule_v1.json"), graph);
  const Schedule written = {Strategy::fused, {2, 4}, {{"wide", {1, 6}, true, false, 1}, {"y"}}};
  EXPECT_EQ(schedule, written);
  EXPECT_EQ(to_json(schedule, graph), content_of(fixture("schedule_v1.json")));
  expect_stored_result(graph, schedule);
}

}  // namespace
}  // namespace mullion::test
