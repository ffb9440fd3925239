#include "mullion/scheduler/threads/thread_budget.h"

#include <pthread.h>

#include <algorithm>
#include <cstdint>
#include <fstream>

#include "mullion/core/detail/control_groups.h"
#include "mullion/core/detail/math.h"
#include "mullion/core/detail/memory.h"

namespace mullion::detail {
namespace {

// The address space that glibc reserves for a thread when it first allocates.
constexpr std::int64_t thread_heap_bytes = std::int64_t{64} << 20;

struct ThreadChain {
  pthread_attr_t attributes;
  int wanted = 0;
  int started = 0;
};

// Each thread starts the next and waits for it, so all are alive at once.
void* extend_chain(void* data) {
  auto& chain = *static_cast<ThreadChain*>(data);
  if (chain.started == chain.wanted) return nullptr;
  ++chain.started;
  pthread_t next;
  if (pthread_create(&next, &chain.attributes, extend_chain, data) == 0) {
    pthread_join(next, nullptr);
  } else {
    --chain.started;
  }
  return nullptr;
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

std::optional<int> process_cpu_quota(const std::string& root) {
  std::optional<int> least;
  for (const std::string& folder : control_group_folders("cpu", root)) {
    if (const auto quota = folder_quota(folder)) least = std::min(least.value_or(*quota), *quota);
  }
  return least;
}

// A limit on processes is shared with others, and comes from several places, so it is found by
// trying.
int affordable_threads(int wanted, std::size_t stack_bytes) {
  const std::int64_t each = static_cast<std::int64_t>(stack_bytes) + thread_heap_bytes;
  const auto fitting =
      static_cast<int>(std::min<std::int64_t>(wanted, available_address_space() / 2 / each));
  ThreadChain chain{.wanted = 2 * fitting};
  pthread_attr_init(&chain.attributes);
  pthread_attr_setstacksize(&chain.attributes, stack_bytes);
  extend_chain(&chain);
  pthread_attr_destroy(&chain.attributes);
  return chain.started / 2;
}

}  // namespace mullion::detail
