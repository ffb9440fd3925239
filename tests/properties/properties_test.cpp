// Properties of random graphs. search.h says how to run more of them, or just one.
#include <gtest/gtest.h>

#include <set>

#include "tests/properties/regions.h"
#include "tests/properties/search.h"
#include "tests/properties/trial.h"
#include "tests/support/targets.h"

namespace mullion::test {
namespace {

TEST(RandomGraphs, AgreeWithTheReferenceOnEveryInstructionSet) {
  for_each_target([] { search(400, checked_baseline); });
}

TEST(RandomGraphs, GiveTheSameBitsAndNoStrayWriteHoweverTheyAreRun) {
  const std::vector<std::int64_t> targets = hwy::SupportedAndGeneratedTargets();
  search(400, [&](const Program& program) {
    const OnlyTarget only(targets[program.seed % targets.size()]);
    const std::vector<Array> baseline = checked_baseline(program);
    for (int trial = 0; trial < 7; ++trial) run_trial(program, baseline, trial + 1);
  });
}

TEST(RandomGraphs, HaveTheValidRegionsOfTheReference) { search(500, check_valid_regions); }

TEST(RandomGraphs, RequireWhatTheirOutputsDependOn) { search(400, check_required_boxes); }

TEST(RandomGraphs, HoldEveryOpAndEveryType) {
  std::set<std::string> ops;
  std::set<DType> dtypes;
  for (int seed = 0; seed < 1500; ++seed) {
    const Program program = random_program(seed);
    for (const Application& applied : program.ops) ops.insert(applied.op.name);
    for (const TensorSpec& spec : program.tensors) dtypes.insert(spec.type.dtype);
  }
  EXPECT_EQ(ops.size(), 13 + 21 + 28 + 1) << "moves, compute ops, scalar ops and users' kernels";
  EXPECT_EQ(dtypes.size(), 13);
}

TEST(Shrinking, LeavesOnlyTheOpThatFails) {
  const auto has_pool = [](const Program& program) {
    return std::any_of(program.ops.begin(), program.ops.end(),
                       [](const Application& applied) { return applied.op.name == "pool"; });
  };
  Program program;
  for (int seed = 0; program.ops.size() < 6 || !has_pool(program); ++seed) {
    program = random_program(seed);
  }
  const Program least = shrink(program, has_pool);
  ASSERT_EQ(least.ops.size(), 1);
  EXPECT_EQ(least.sources, least.ops[0].in);
  EXPECT_EQ(least.outputs, least.ops[0].out);
}

}  // namespace
}  // namespace mullion::test
