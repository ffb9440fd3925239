// Runs in a process that was forked, or that cannot have all the threads it asks for.
#include <gtest/gtest.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <tbb/global_control.h>
#include <tbb/task_arena.h>
#include <unistd.h>

#include <fstream>
#include <thread>

#include "tests/scheduler/sample_kernels.h"

namespace mullion::test {
namespace {

TEST(Process, AChildForkedAfterAThreadedRunRunsOnItsOwnThread) {
  std::atomic<bool> in_child = false;
  const SumChain chain([&, parent = std::this_thread::get_id()](const Call&) {
    if (in_child && std::this_thread::get_id() != parent) std::_Exit(2);
  });
  Executor executor(chain.planned(Strategy::fused, 2));
  for (int attempt = 0; attempt < 20; ++attempt) {
    ASSERT_TRUE(chain.gives_the_sums(executor));
    const pid_t child = fork();
    if (child == 0) {
      alarm(60);
      in_child = true;
      std::_Exit(chain.gives_the_sums(executor) && plan(chain.graph).threads() == 1 ? 0 : 1);
    }
    int status = -1;
    ASSERT_EQ(waitpid(child, &status, 0), child);
    ASSERT_EQ(status, 0);
  }
}

// Leaves room for 16 more stacks of oneTBB's, and asks for 64.
void run_in_little_address_space() {
  const SumChain chain(
      [](const Call&) { std::this_thread::sleep_for(std::chrono::milliseconds(2)); });
  Executor executor(chain.planned(Strategy::fused, 64));
  const tbb::global_control allow(tbb::global_control::max_allowed_parallelism, 64);
  tbb::task_arena(64).execute([&] {
    rlim_t pages = 0;
    std::ifstream("/proc/self/statm") >> pages;
    const rlim_t bytes = pages * sysconf(_SC_PAGESIZE) + (64 << 20);
    const rlimit limit = {bytes, bytes};
    if (setrlimit(RLIMIT_AS, &limit) != 0) std::_Exit(2);
    std::_Exit(chain.gives_the_sums(executor) ? 0 : 1);
  });
}

// QEMU accepts such a limit, and ignores it.
bool can_limit_address_space() {
  rlimit original = {};
  getrlimit(RLIMIT_AS, &original);
  rlimit lowered = {original.rlim_cur - 1, original.rlim_max};
  setrlimit(RLIMIT_AS, &lowered);
  getrlimit(RLIMIT_AS, &lowered);
  setrlimit(RLIMIT_AS, &original);
  return lowered.rlim_cur != original.rlim_cur;
}

TEST(ProcessDeathTest, ARunUsesFewerThreadsIfTheirStacksWouldNotFit) {
  if (!runs_on_tbb || !can_limit_address_space()) GTEST_SKIP() << "needs oneTBB, and a limit";
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(run_in_little_address_space(), ::testing::ExitedWithCode(0), "");
}

}  // namespace
}  // namespace mullion::test
