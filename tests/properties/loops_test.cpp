// Properties of random graphs with loops, whose expected values are those of the unrolled graph.
#include <gtest/gtest.h>

#include "mullion/scheduler/plan.h"
#include "tests/properties/regions.h"
#include "tests/properties/search.h"
#include "tests/properties/trial.h"

namespace mullion::test {
namespace {

TEST(RandomLoops, GiveTheBitsOfTheirStepsHoweverTheyAreRun) {
  const auto property = [](const Program& program) {
    const std::vector<Array> baseline = checked_baseline(program);
    // Every fourth trial is under `auto`, which blocks in time.
    for (const int trial : {0, 1, 2, 3, 7, 11, 15}) run_trial(program, baseline, trial);
  };
  search(120, property, random_loop_program);
}

TEST(RandomLoops, HaveTheValidRegionsOfTheirSteps) {
  search(100, check_valid_regions, random_loop_program);
}

TEST(RandomLoops, AreOftenBlockedInTime) {
  int blocked = 0;
  for (int seed = 0; seed < 60; ++seed) {
    const Graph graph = graph_of(random_loop_program(seed));
    for (const StepPlan& step : plan(graph, {.schedule = {.tile = {4, 8}}, .threads = 2}).steps())
      blocked += step.time_steps > 1 ? 1 : 0;
  }
  EXPECT_GE(blocked, 10);
}

}  // namespace
}  // namespace mullion::test
