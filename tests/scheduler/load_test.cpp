// Runs among the caller's own threads, arenas and limits.
#include <gtest/gtest.h>
#include <tbb/global_control.h>
#include <tbb/parallel_for.h>
#include <tbb/task_arena.h>
#include <unistd.h>

#include <atomic>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <thread>

#include "mullion/scheduler/model/machine.h"
#include "mullion/scheduler/threads/thread_budget.h"
#include "tests/scheduler/sample_kernels.h"

namespace mullion::test {
namespace {

TEST(Load, OnePlanRunsOnSixteenThreadsAtOnce) {
  const SumChain chain;
  const Plan planned = chain.planned(Strategy::fused, 2);
  std::atomic<int> right = 0;
  std::vector<std::jthread> threads(16);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      Executor executor(planned);
      for (int round = 0; round < 3; ++round) right += chain.gives_the_sums(executor);
    });
  }
  threads.clear();
  EXPECT_EQ(right, 16 * 3);
}

class TbbLoad : public ::testing::Test {
 protected:
  void SetUp() override {
    if (!runs_on_tbb) GTEST_SKIP();
  }

  tbb::global_control workers{tbb::global_control::max_allowed_parallelism, 64};
};

TEST_F(TbbLoad, RunsNestInTheCallersParallelFor) {
  const SumChain chain;
  const Plan planned = chain.planned(Strategy::fused, 4);
  std::atomic<int> right = 0;
  tbb::task_arena(8).execute([&] {
    tbb::parallel_for(0, 24, [&](int) {
      Executor executor(planned);
      right += chain.gives_the_sums(executor);
    });
  });
  EXPECT_EQ(right, 24);
}

// A thread that waits inside the kernel may take up another tile, which needs its own scratch.
TEST_F(TbbLoad, AKernelThatCallsTbbKeepsItsScratch) {
  const auto hook = [](const Call& call) {
    std::memcpy(call.scratch.data(), &call.tile, sizeof(Box));
    tbb::parallel_for(0, 16, [](int) { std::this_thread::yield(); });
    Box kept;
    std::memcpy(&kept, call.scratch.data(), sizeof(Box));
    EXPECT_EQ(kept, call.tile);
  };
  const Shape shape = {40, 50};
  const Graph graph =
      sum_graph(shape, Border::edge(), {.scratch_bytes = sizeof(Box), .cost = 1000}, hook);
  tbb::task_arena(4).execute([&] {
    EXPECT_EQ(run_graph<float>(graph, {ramp<float>(shape)}, {{.tile = {4, 8}}, 16}),
              edge_sums(ramp<float>(shape), shape));
  });
}

TEST_F(TbbLoad, ARunStaysInTheCallersArena) {
  for (const int size : {1, 64}) {
    const SumChain chain(
        [size](const Call&) { EXPECT_EQ(tbb::this_task_arena::max_concurrency(), size); });
    tbb::task_arena(size).execute([&] {
      EXPECT_LE(chain.planned(Strategy::fused, 0).threads(), size);
      for (const int threads : {0, 64}) {
        Executor executor(chain.planned(Strategy::fused, threads));
        EXPECT_TRUE(chain.gives_the_sums(executor));
      }
    });
  }
}

// Cancelling the caller's TBB work must not pass for a finished run.
TEST_F(TbbLoad, ARunInACancelledTaskGroupFinishesOrThrows) {
  const SumChain chain;
  Executor executor(chain.planned(Strategy::stepwise, 4));
  tbb::task_group_context context;
  const auto body = [&](int) {
    context.cancel_group_execution();
    try {
      EXPECT_TRUE(chain.gives_the_sums(executor));
    } catch (const Error& error) {
      EXPECT_EQ(error.code(), ErrorCode::cancelled);
    }
  };
  tbb::parallel_for(0, 1, body, context);
}

// A folder laid out like the kernel's files for control groups.
class ControlGroups : public ::testing::Test {
 protected:
  ~ControlGroups() override { std::filesystem::remove_all(root); }

  void write(const std::filesystem::path& file, const char* text) const {
    std::filesystem::create_directories(root / file.parent_path());
    std::ofstream(root / file) << text;
  }

  std::string root = ::testing::TempDir() + "mullion-groups-" + std::to_string(getpid());
};

TEST_F(ControlGroups, TheTightestQuotaOfAGroupAndItsParentsCountsRoundedUp) {
  write("proc/self/cgroup", "0::/pod/box\n");
  write("sys/fs/cgroup/cpu.max", "max 100000\n");
  EXPECT_EQ(detail::process_cpu_quota(root), std::nullopt);
  write("sys/fs/cgroup/pod/box/cpu.max", "650000 100000\n");
  EXPECT_EQ(detail::process_cpu_quota(root), 7);
  write("sys/fs/cgroup/pod/cpu.max", "150000 100000\n");
  EXPECT_EQ(detail::process_cpu_quota(root), 2);
  write("proc/self/cgroup", "0::/\n");
  EXPECT_EQ(detail::process_cpu_quota(root), std::nullopt);
}

TEST_F(ControlGroups, VersionOneHasItsQuotaInTwoFiles) {
  write("proc/self/cgroup", "3:cpu,cpuacct:/\n");
  write("sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n");
  write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n");
  EXPECT_EQ(detail::process_cpu_quota(root), std::nullopt);
  write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "50000\n");
  EXPECT_EQ(detail::process_cpu_quota(root), 1);
}

TEST(Machine, AFewCpusCountOnOnlyPartOfALargeL3) {
  const auto mebibytes = [](std::int64_t listed, int cpus, bool distant) {
    return detail::usable_caches({.l3 = listed << 20}, cpus, distant).l3 >> 20;
  };
  EXPECT_EQ(mebibytes(256, 2, false), 32);
  EXPECT_EQ(mebibytes(256, 16, false), 64);
  EXPECT_EQ(mebibytes(48, 2, true), 8);
  EXPECT_EQ(mebibytes(48, 16, true), 32);
  EXPECT_EQ(mebibytes(48, 64, true), 48);
  EXPECT_EQ(mebibytes(6, 2, true), 6);
}

TEST(Machine, TilesLeaveRoomInL2WhereL3IsDistant) {
  EXPECT_EQ(detail::usable_caches({.l2 = 2 << 20}, 2, false).l2, 2 << 20);
  EXPECT_EQ(detail::usable_caches({.l2 = 2 << 20}, 2, true).l2, 1 << 20);
}

}  // namespace
}  // namespace mullion::test
