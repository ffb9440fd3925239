// plan, bench and tune.
#include <nlohmann/json.hpp>

#include "tests/cli/command.h"

namespace mullion::test {
namespace {

using nlohmann::json;

json printed_json(const Outcome& outcome) {
  EXPECT_TRUE(ended(outcome, 0));
  return json::parse(outcome.out);
}

TEST_F(Command, HelpAndVersionSucceed) {
  for (const std::string flags : {"--help", "run --help", "--version"}) {
    const Outcome outcome = mullion(flags);
    EXPECT_TRUE(ended(outcome, 0));
    EXPECT_GT(occurrences(outcome.out, "mullion"), 0);
  }
}

TEST_F(Command, PlanPrintsEveryPromisedField) {
  write_graph(
      R"({"op": "pool", "in": ["x"], "out": ["y"], "kind": "max", "size": [3, 3], "border": "undefined"},
                 {"op": "neg", "in": ["x"], "out": ["dead \"end\""]})",
      R"("y")", R"("dtype": "f32", "shape": [13, 27])");
  const json report = printed_json(mullion("plan g.json --json --threads 3"));
  EXPECT_EQ(report["tensors"]["y"], json::parse(R"({"dtype": "f32", "shape": [13, 27],
      "valid": [[[1, 12], [1, 26]]], "exact": true, "padding": [[0, 0], [0, 0]],
      "required": [[0, 13], [0, 27]]})"));
  EXPECT_EQ(report["receptive_fields"],
            json::parse(R"([{"output": "y", "input": "x", "extents": [3, 3]}])"));
  EXPECT_EQ(report["tensors"]["x"]["padding"], json::parse("[[1, 1], [1, 1]]"));
  EXPECT_TRUE(report["tensors"].at("dead \"end\"").at("required").is_null());
  EXPECT_EQ(report.at("bytes_copied"), 0);
  EXPECT_EQ(report.at("schedule"), "auto");
  EXPECT_EQ(report.at("steps").at(0).at("outputs"), json::array({"y"}));
  EXPECT_EQ(report.at("warnings").size(), 1);
  EXPECT_EQ(report.at("copies"), json::array());
  EXPECT_GE(report.at("workspace_bytes"), report.at("min_workspace_bytes"));
  EXPECT_GT(report.at("plan_us"), 0);
}

TEST_F(Command, PlanNamesTheDonorAndNeedsNoMemory) {
  write_graph(R"({"op": "neg", "in": ["x"], "out": ["y"]})", R"("y")",
              R"("dtype": "f32", "shape": [1000000, 1000000], "donate": true)");
  EXPECT_EQ(printed_json(mullion("plan g.json --json"))["tensors"]["y"]["storage"], "x");
}

TEST_F(Command, PlanPrintsTablesInWhichNamesCannotDriveATerminal) {
  write_graph(R"({"op": "pad", "in": ["x"], "out": ["\u001b[2J"], "pads": [[1, 1]]})",
              R"("\u001b[2J")");
  const Outcome outcome = mullion("plan g.json");
  ASSERT_TRUE(ended(outcome, 0));
  for (const char* words : {"f32[2, 5]", "40 B copied", "why it stays"}) {
    EXPECT_EQ(occurrences(outcome.out, words), 1) << outcome.out;
  }
  EXPECT_EQ(occurrences(outcome.out, "\x1b"), 0);
}

TEST_F(Command, PlanWritesAPageAGraphAndASchedule) {
  ASSERT_TRUE(ended(mullion("plan g.json --html p.html --save-graph h.json --save-schedule s.json "
                            "--schedule stepwise"),
                    0));
  EXPECT_TRUE(content_of(folder / "p.html").starts_with("<!doctype html>"));
  EXPECT_EQ(printed_json(mullion("plan h.json --schedule s.json --json"))["schedule"], "stepwise");
  EXPECT_TRUE(ended(mullion("plan g.json --html g.json"), 2, {"input file"}));
}

TEST_F(Command, BenchComparesAllFourSchedules) {
  Names schedules;
  for (const json& row : printed_json(mullion("bench g.json --json --seconds 0 --threads 1"))) {
    schedules.push_back(row.at("schedule"));
    EXPECT_EQ(row.at("threads"), 1);
    EXPECT_GT(row.at("median_us"), 0);
    EXPECT_GT(row.at("roof_us"), 0);
    EXPECT_TRUE(row.at("workspace_bytes").is_number_integer());
  }
  EXPECT_EQ(schedules, (Names{"stepwise", "aliased", "fused", "auto"}));
  EXPECT_EQ(occurrences(mullion("bench g.json --seconds 0").out, "over roof"), 1);
  EXPECT_TRUE(ended(mullion("bench g.json --seconds -1"), 2, {"seconds"}));
}

TEST_F(Command, BenchDividesAFusedGroupsTimeAmongItsOps) {
  write_graph(
      R"({"op": "pool", "in": ["x"], "out": ["p"], "kind": "max", "size": [3], "border": "edge"},
                 {"op": "stencil", "in": ["p"], "out": ["y"], "weights": [1, 2], "border": "edge"})");
  const json row =
      printed_json(mullion("bench g.json --json --seconds 0 --breakdown --schedule fused")).at(0);
  const json& stages = row.at("breakdown");
  ASSERT_EQ(stages.size(), 2);
  EXPECT_EQ(stages[0].at("op"), "pool");
  EXPECT_EQ(stages[1].at("tensor"), "y");
  EXPECT_EQ(stages[0].at("step"), stages[1].at("step"));
  EXPECT_NEAR(stages[0].value("us", 0.0) + stages[1].value("us", 0.0), row.value("median_us", 0.0),
              0.002);
}

TEST_F(Command, TuneSavesAScheduleForThatGraphAlone) {
  ASSERT_TRUE(ended(mullion("tune g.json --out s.json --seconds 0.2"), 0));
  EXPECT_EQ(json::parse(content_of(folder / "s.json")).at("version"), 1);
  ASSERT_TRUE(ended(mullion("run g.json --schedule s.json --input x=x.npy --output-dir ."), 0));
  EXPECT_EQ(floats_in("y.npy"), (std::vector<float>{0, 0, 2, 4, 6, 6, 8, 10}));
  EXPECT_EQ(
      printed_json(mullion("bench g.json --schedule s.json --seconds 0 --json"))[0]["schedule"],
      "s.json");
  write_graph(R"({"op": "neg", "in": ["x"], "out": ["y"]})");
  EXPECT_TRUE(ended(mullion("plan g.json --schedule s.json"), 2, {"s.json", "another graph"}));
}

TEST_F(Command, BenchRacesTheSchedulesThatItIsGiven) {
  ASSERT_TRUE(ended(mullion("plan g.json --save-schedule s.json"), 0));
  const std::string bench =
      "bench g.json --seconds 0 --schedule s.json --schedule AUTO --schedule fused";
  Names schedules;
  for (const json& row : printed_json(mullion(bench + " --json")))
    schedules.push_back(row.at("schedule"));
  EXPECT_EQ(schedules, (Names{"s.json", "auto", "fused"}));
  EXPECT_EQ(occurrences(mullion(bench).out, "s.json"), 1);
  EXPECT_TRUE(ended(mullion("plan g.json --schedule auto --schedule fused"), 2, {"only bench"}));
}

TEST_F(Command, AnOutputThatIsNotAllValidIsPointedOut) {
  write_graph(
      R"({"op": "stencil", "in": ["x"], "out": ["<s>"], "weights": [1, 1, 1], "border": "undefined"},
                 {"op": "reduce", "in": ["<s>"], "out": ["y"], "kind": "sum", "axes": [0, 1]})");
  for (const std::string command :
       {"run --input x=x.npy --output-dir o", "plan", "bench --seconds 0"}) {
    EXPECT_TRUE(ended(mullion(command + " g.json --refuse-valid-nowhere"), 2, {"valid nowhere"}));
    EXPECT_FALSE(std::filesystem::exists(folder / "o"));
    const Outcome outcome = mullion(command + " g.json");
    EXPECT_TRUE(ended(outcome, 0, {"\"y\" is valid nowhere", "stencil \"<s>\""}));
    EXPECT_EQ(occurrences(outcome.err, "warning"), 1);
    std::filesystem::remove_all(folder / "o");
  }
  EXPECT_EQ(printed_json(mullion("plan g.json --json")).at("warnings").size(), 1);
  ASSERT_TRUE(ended(mullion("plan g.json --html p.html"), 0));
  EXPECT_EQ(occurrences(content_of(folder / "p.html"), "valid nowhere"), 1);
  EXPECT_EQ(occurrences(content_of(folder / "p.html"), "<s>"), 0);

  write_graph(
      R"({"op": "stencil", "in": ["x"], "out": ["y"], "weights": [1, 1, 1], "border": "undefined"})");
  EXPECT_TRUE(ended(mullion("run g.json --input x=x.npy --output-dir o --refuse-valid-nowhere"), 0,
                    {"\"y\" is only partly valid"}));
}

}  // namespace
}  // namespace mullion::test
