// The page and the trace.
#include <gtest/gtest.h>

#include <nlohmann/json.hpp>

#include "mullion/interop/plan_html.h"
#include "mullion/interop/trace.h"
#include "tests/interop/folder.h"
#include "tests/support/errors.h"
#include "tests/support/run.h"

namespace mullion::test {
namespace {

constexpr const char* markup_name = "<script>'\"&\n";

Graph two_blurs() {
  Graph graph;
  const auto blur = [](const Value& x) { return pool(x, Reduction::mean, {3, 3}, Border::edge()); };
  graph.output(markup_name, blur(blur(graph.input<float>("x", {32, 48})).named("once")));
  return graph;
}

TEST(PlanHtml, DrawsEveryTensorAndTheFusedGroup) {
  const Graph graph = two_blurs();
  const std::string fused = plan_html(graph, plan(graph, {.schedule = {Strategy::fused}}));
  const std::string stepwise = plan_html(graph, plan(graph, {.schedule = {Strategy::stepwise}}));
  EXPECT_EQ(occurrences(fused, "<article"), 3);
  EXPECT_EQ(occurrences(fused, "'frame fused'"), occurrences(stepwise, "'frame fused'") + 1);
  EXPECT_EQ(occurrences(fused, "'buffer "), 0);
  EXPECT_EQ(occurrences(stepwise, "'buffer "), 1);
}

TEST(PlanHtml, NamesStayTextAndNothingIsFetched) {
  const Graph graph = two_blurs();
  const std::string page = plan_html(graph, plan(graph), markup_name);
  for (const char* markup : {"<script", "'\"&", "src=", "url(", "://"}) {
    EXPECT_EQ(occurrences(page, markup), 0) << markup;
  }
  EXPECT_GT(occurrences(page, "&#60;script&#62;"), 2);
}

TEST(Trace, RefusesARunOfALongerPlan) {
  Trace trace(plan(two_blurs(), {{Strategy::fused}}));
  const Plan longer = plan(two_blurs(), {{Strategy::stepwise}});
  Tensor y = longer.allocate(markup_name);
  EXPECT_TRUE(throws(ErrorCode::invalid_argument, {"another plan"}, [&] {
    Executor(longer).run({longer.allocate("x")}, {y}, {.observer = &trace});
  }));
}

TEST(Trace, HasASpanForEachStepAndTileAndNestsThem) {
  const Plan planned = plan(two_blurs(), {.schedule = {Strategy::fused, {8, 16}}, .threads = 2});
  Tensor x = planned.allocate("x");
  Tensor y = planned.allocate(markup_name);
  Trace trace(planned);
  Executor(planned).run({x}, {y}, {.observer = &trace});
  const Folder folder;
  trace.save(folder / "trace.json");
  EXPECT_EQ(content_of(folder / "trace.json"), trace.to_json());

  const nlohmann::json events = nlohmann::json::parse(trace.to_json()).at("traceEvents");
  std::map<std::string, std::vector<nlohmann::json>> spans;
  for (const nlohmann::json& event : events) spans[event.value("cat", "")].push_back(event);
  ASSERT_EQ(spans["step"].size(), 1);
  EXPECT_EQ(spans["tile"].size(), 4 * 3);
  EXPECT_EQ(spans["stage"].size(), 2 * 4 * 3);
  const nlohmann::json& step = spans["step"][0];
  EXPECT_TRUE(step.value("name", "").starts_with(markup_name));
  const auto end = [](const nlohmann::json& span) {
    return span.value("ts", 0.0) + span.value("dur", 0.0);
  };
  for (const nlohmann::json& tile : spans["tile"]) {
    EXPECT_GE(tile.at("ts"), step.at("ts"));
    EXPECT_LE(end(tile), end(step) + 1e-6);
  }
}

}  // namespace
}  // namespace mullion::test
