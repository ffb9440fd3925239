#include "mullion/scheduler/run/threads.h"

#include <tbb/global_control.h>
#include <tbb/parallel_for.h>
#include <tbb/task_arena.h>

#include <algorithm>
#include <thread>
#include <vector>

#include "mullion/scheduler/model/machine.h"

namespace mullion::detail {

int default_threads() {
  static const std::optional<int> quota = process_cpu_quota();
  const auto allowed =
      tbb::global_control::active_value(tbb::global_control::max_allowed_parallelism);
  const int threads = static_cast<int>(
      std::min(static_cast<std::size_t>(tbb::this_task_arena::max_concurrency()), allowed));
  return std::max(1, std::min(threads, quota.value_or(threads)));
}

#ifdef MULLION_STD_THREADS

// The thread sanitizer cannot see inside libtbb, so its build starts plain threads.
void run_slots(int slots, void (*work)(void* context, int slot), void* context) {
  std::vector<std::jthread> threads;
  for (int slot = 1; slot < slots; ++slot) threads.emplace_back(work, context, slot);
  work(context, 0);
}

#else

void run_slots(int slots, void (*work)(void* context, int slot), void* context) {
  // Isolated, so that the caller's cancellation cannot skip a slot, and so that a thread which
  // waits here takes up none of the caller's other tasks. Workers round as the calling thread does.
  tbb::task_group_context group(tbb::task_group_context::isolated,
                                tbb::task_group_context::fp_settings);
  tbb::this_task_arena::isolate([&] {
    tbb::parallel_for(
        0, slots, [&](int slot) { work(context, slot); }, tbb::simple_partitioner(), group);
  });
}

#endif

}  // namespace mullion::detail
