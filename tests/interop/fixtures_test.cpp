// The files in fixtures/ are version 1 of the formats, and must open for ever. Never edit them.
// One graph uses every op and field of release 1.0, and the other those that were added later.
// Their results were computed, and saved, by NumPy.
#include <gtest/gtest.h>

#include <cmath>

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

Graph graph_of_newer_ops() { return load_graph(fixture("newer_ops_v1.json"), {{"x", {4, 6}}}); }

// The file holds the elements of all outputs, one after another. Functions and sums may round
// differently than they do in NumPy.
void expect_results_of_newer_ops(const Graph& graph, const Schedule& schedule) {
  const Plan planned = plan(graph, {.schedule = schedule});
  std::vector<float> x = ramp<float>({4, 6});
  std::vector<Tensor> outputs;
  for (const std::string& name : planned.outputs()) outputs.push_back(planned.allocate(name));
  Executor(planned).run({View<float>(x.data(), {4, 6})}, outputs);

  const auto stored = elements_of<float>(load_tensor(fixture("newer_ops_v1_results.npy")));
  std::size_t next = 0;
  for (std::size_t k = 0; k < outputs.size(); ++k) {
    for (const float element : elements_of<float>(outputs[k])) {
      const float expected = stored.at(next++);
      EXPECT_NEAR(element, expected, 1e-5 * (1 + std::abs(expected))) << planned.outputs()[k];
    }
  }
  EXPECT_EQ(next, stored.size());
}

TEST(Fixtures, TheNewerOpsGiveTheirResults) {
  for (const Strategy strategy : all_strategies) {
    expect_results_of_newer_ops(graph_of_newer_ops(), {strategy});
  }
}

TEST(Fixtures, TheNewerOpsGiveTheirResultsAfterSaving) {
  expect_results_of_newer_ops(parse_graph(to_json(graph_of_newer_ops())), {});
}

TEST(Fixtures, TheScheduleOfTheNewerOpsOpensAndRuns) {
  const Graph graph = graph_of_newer_ops();
  const Schedule schedule = load_schedule(fixture("newer_ops_schedule_v1.json"), graph);
  EXPECT_EQ(to_json(schedule, graph), content_of(fixture("newer_ops_schedule_v1.json")));
  expect_results_of_newer_ops(graph, schedule);
}

}  // namespace
}  // namespace mullion::test
