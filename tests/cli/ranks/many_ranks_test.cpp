// More ranks than cores.
#include <string>
#include <thread>

#include "tests/cli/command.h"

namespace mullion::test {
namespace {

#ifndef MULLION_SANITIZED

// Looking at every rank's block for every rank would take about ten seconds.
TEST_F(Command, PlanCountsTheMessagesOfTheMostRanksQuickly) {
  write_graph(
      R"({"op": "pool", "in": ["x"], "out": ["y"], "kind": "max", "size": [3, 3], "border": "wrap"})",
      R"("y")", R"("dtype": "f32", "shape": [65536, 65536])");
  const Outcome outcome = mullion("plan g.json --ranks 65536", "ulimit -t 4");
  ASSERT_TRUE(ended(outcome, 0));
  EXPECT_EQ(occurrences(outcome.out, " 524288 "), 1);  // Each has eight neighbours.
}

#endif

#if defined(MULLION_MPIRUN) && !defined(MULLION_SANITIZED)

// Each thread has over 16 MiB of scratch, so the memory that a rank asks for tells how many it has.
TEST_F(Command, RanksOnOneMachineShareOutItsCores) {
  const unsigned cores = std::thread::hardware_concurrency();
  if (cores < 2 || cores > 8) GTEST_SKIP() << "it starts a rank for each of a few cores";
  write_graph(R"(
    {"op": "pool", "in": ["x"], "out": ["p"], "kind": "median", "size": [3, 3], "border": "edge"},
    {"op": "pool", "in": ["p"], "out": ["y"], "kind": "median", "size": [3, 3], "border": "edge"})",
              R"("y")", R"("dtype": "f32", "shape": [65536, 2048])");
  const auto mebibytes = [&](const std::string& flags) {
    const std::string message =
        mullion("", "exec env " MULLION_MPIRUN " " + std::to_string(cores) +
                        R"( "$0-mpi" run g.json --output-dir o --schedule fused)" +
                        " --tile 2048,2048 --memory 30M" + flags)
            .err;
    const std::string lead = "its share takes ";
    return std::stod(message.substr(message.find(lead) + lead.size()));
  };
  EXPECT_NEAR(mebibytes(""), mebibytes(" --threads 1"), 8);
}

#endif

}  // namespace
}  // namespace mullion::test
