#include "mullion/scheduler/model/machine.h"

#include <unistd.h>

#include <algorithm>
#include <fstream>

#include "mullion/core/detail/math.h"
#include "mullion/core/detail/text.h"
#include "mullion/scheduler/run/workers.h"

namespace mullion::detail {
namespace {

constexpr int max_threads = 4096;

Caches system_caches() {
  Caches caches{32 << 10, 512 << 10, 8 << 20};  // Where the system does not say.
#ifdef _SC_LEVEL1_DCACHE_SIZE
  const auto ask = [](int name, std::int64_t& size) {
    if (const std::int64_t answer = sysconf(name); answer > 0) size = answer;
  };
  ask(_SC_LEVEL1_DCACHE_SIZE, caches.l1);
  ask(_SC_LEVEL2_CACHE_SIZE, caches.l2);
  ask(_SC_LEVEL3_CACHE_SIZE, caches.l3);
#endif
  return caches;
}

std::int64_t cache_size(std::int64_t given, std::int64_t system) {
  if (given < 0 || given > std::int64_t{1} << 40) {
    fail(ErrorCode::invalid_argument, "a cache cannot hold ", given, " bytes");
  }
  return given > 0 ? given : system;
}

// No limit is "max" in version 2 of control groups, and -1 in version 1.
std::optional<int> folder_quota(const std::string& folder) {
  std::int64_t quota = 0;
  std::int64_t period = 0;
  if (!(std::ifstream(folder + "/cpu.max") >> quota >> period)) {
    std::ifstream(folder + "/cpu.cfs_quota_us") >> quota;
    std::ifstream(folder + "/cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return std::nullopt;
  return static_cast<int>(std::min<std::int64_t>(ceil_div(quota, period), max_threads));
}

}  // namespace

Machine machine_for(const PlanOptions& options) {
  if (options.threads < 0 || options.threads > max_threads) {
    fail(ErrorCode::invalid_argument, "threads must be from 1 to ", max_threads,
         ", or 0 for all; found ", options.threads);
  }
  static const Caches system = system_caches();
  return {options.threads > 0 ? options.threads : default_threads(),
          {cache_size(options.caches.l1, system.l1), cache_size(options.caches.l2, system.l2),
           cache_size(options.caches.l3, system.l3)}};
}

std::optional<int> cpu_quota(const std::string& mount, std::string group) {
  std::optional<int> least;
  for (;; group.resize(group.rfind('/'))) {
    if (const auto quota = folder_quota(mount + group))
      least = std::min(least.value_or(*quota), *quota);
    if (group.find('/') == std::string::npos) return least;
  }
}

std::optional<int> process_cpu_quota() {
  std::ifstream groups("/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {  // ID:CONTROLLERS:PATH
    const std::size_t first = line.find(':');
    const std::size_t second = line.find(':', first + 1);
    if (second == std::string::npos) continue;
    const std::string controllers = "," + line.substr(first + 1, second - first - 1) + ",";
    const bool unified = controllers == ",,";
    if (!unified && controllers.find(",cpu,") == std::string::npos) continue;
    const char* mount = unified ? "/sys/fs/cgroup" : "/sys/fs/cgroup/cpu";
    if (const auto quota = cpu_quota(mount, line.substr(second + 1))) return quota;
  }
  return std::nullopt;
}

}  // namespace mullion::detail
