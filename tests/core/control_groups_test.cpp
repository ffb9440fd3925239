// Memory limits, read from a mock of /proc and /sys.
#include <gtest/gtest.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "mullion/core/detail/memory.h"

namespace mullion::test {
namespace {

class ControlGroups : public ::testing::Test {
 protected:
  void TearDown() override { std::filesystem::remove_all(root_); }

  void write(const std::string& file, const std::string& content) {
    const std::filesystem::path path = root_ + file;
    std::filesystem::create_directories(path.parent_path());
    std::ofstream(path) << content;
  }
  std::int64_t left() const { return detail::left_in_control_groups(root_); }

 private:
  std::string root_ = ::testing::TempDir() + "mullion_groups_" + std::to_string(getpid());
};

TEST_F(ControlGroups, TheTightestOfTheNestedGroupsDecidesAndCachedFilesGiveWay) {
  write("/proc/self/cgroup", "0::/jobs/ours/task\n");
  write("/sys/fs/cgroup/jobs/other/memory.max", "1\n");
  write("/sys/fs/cgroup/jobs/ours/task/memory.max", "max\n");
  EXPECT_GT(left(), std::int64_t{1} << 62);
  write("/sys/fs/cgroup/jobs/ours/memory.max", "5000\n");
  write("/sys/fs/cgroup/jobs/ours/memory.stat", "anon 1000\nfile 3000\nshmem 200\n");
  EXPECT_EQ(left(), 3800);
  write("/sys/fs/cgroup/jobs/memory.max", "9000\n");
  write("/sys/fs/cgroup/jobs/memory.stat", "anon 8000\n");
  EXPECT_EQ(left(), 1000);
}

TEST_F(ControlGroups, VersionOneIsReadAlsoBesideVersionTwo) {
  write("/proc/self/cgroup", "5:cpu,cpuacct:/other\n4:memory:/job\n0::/job\n");
  write("/sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712\n");
  write("/sys/fs/cgroup/memory/other/memory.limit_in_bytes", "1\n");
  write("/sys/fs/cgroup/memory/job/memory.limit_in_bytes", "5000\n");
  write("/sys/fs/cgroup/memory/job/memory.stat", "rss 1\ntotal_cache 3000\ntotal_rss 1000\n");
  EXPECT_EQ(left(), 4000);
}

TEST_F(ControlGroups, AContainerSeesItsOwnGroupAsTheMount) {
  write("/proc/self/cgroup", "4:memory:/docker/abc\n");
  write("/sys/fs/cgroup/memory/memory.limit_in_bytes", "5000\n");
  write("/sys/fs/cgroup/memory/memory.stat", "hierarchical_memory_limit 3000\ntotal_rss 1000\n");
  EXPECT_EQ(left(), 2000);
}

}  // namespace
}  // namespace mullion::test
