// oneTBB does not survive two things, so both are kept from it. A forked child inherits its locks
// and its count of workers, but not the workers, so such a child runs every slot itself. And it
// ends the process if the system refuses a thread, so work goes to a smaller arena of our own
// whenever the caller's has more threads than the system allows.
#include "mullion/scheduler/threads/threads.h"

#include <pthread.h>
#include <tbb/global_control.h>
#include <tbb/parallel_for.h>
#include <tbb/parallel_pipeline.h>
#include <tbb/task_arena.h>

#include <algorithm>
#include <atomic>
#include <mutex>
#include <system_error>
#include <thread>
#include <vector>

#include "mullion/scheduler/threads/thread_budget.h"

namespace mullion::detail {
namespace {

std::atomic<bool> has_used_threads = false;
std::atomic<bool> lost_threads_to_fork = false;

[[maybe_unused]] const int threads_watch_fork =
    pthread_atfork(nullptr, nullptr, [] { lost_threads_to_fork = has_used_threads.load(); });

using PipelineStages = std::span<const std::function<void(std::int64_t)>>;

void run_in_turn(std::int64_t items, PipelineStages stages) {
  for (std::int64_t item = 0; item < items; ++item) {
    for (const auto& stage : stages) stage(item);
  }
}

#ifdef MULLION_STD_THREADS

void overlap_stages(std::int64_t items, int /*depth*/, PipelineStages stages) {
  run_in_turn(items, stages);
}

// The thread sanitizer cannot see inside libtbb, so its build starts plain threads.
void share_slots(int slots, void (*work)(void* context, int slot), void* context) {
  std::vector<std::jthread> threads;
  for (int slot = 1; slot < slots; ++slot) {
    try {
      threads.emplace_back(work, context, slot);
    } catch (const std::system_error&) {
      work(context, slot);
    }
  }
  work(context, 0);
}

#else

// Null if the caller's arena will do. Each size of arena is tried once, and the first that is too
// large settles the budget for good.
tbb::task_arena* smaller_arena() {
  static std::atomic<int> budget = 1;
  const int wanted = tbb::this_task_arena::max_concurrency();
  if (wanted <= budget.load(std::memory_order_relaxed)) return nullptr;
  static std::mutex mutex;
  static tbb::task_arena* arena = nullptr;  // Never destroyed, as a run may outlive main.
  const std::lock_guard lock(mutex);
  if (arena == nullptr && wanted > budget) {
    const std::size_t stack =
        tbb::global_control::active_value(tbb::global_control::thread_stack_size);
    budget += affordable_threads(wanted - budget, stack);
    if (budget < wanted) arena = new tbb::task_arena(budget);
  }
  return arena;
}

void share_slots(int slots, void (*work)(void* context, int slot), void* context) {
  // Isolated, so that the caller's cancellation cannot skip a slot, and so that a thread which
  // waits here takes up none of the caller's other tasks. Workers round as the calling thread does.
  tbb::task_group_context group(tbb::task_group_context::isolated,
                                tbb::task_group_context::fp_settings);
  const auto share = [&] {
    tbb::this_task_arena::isolate([&] {
      tbb::parallel_for(
          0, slots, [&](int slot) { work(context, slot); }, tbb::simple_partitioner(), group);
    });
  };
  tbb::task_arena* const arena = smaller_arena();
  if (arena == nullptr) return share();
  arena->execute(share);
}

// Not isolated, so that the thread which waits here can help a stage that shares out its work.
void overlap_stages(std::int64_t items, int depth, PipelineStages stages) {
  constexpr auto in_order = tbb::filter_mode::serial_in_order;
  std::int64_t next = 0;
  auto chain = tbb::make_filter<void, std::int64_t>(in_order, [&](tbb::flow_control& control) {
    if (next == items) control.stop();
    return next++;
  });
  for (const auto& stage : stages) {
    chain = chain & tbb::make_filter<std::int64_t, std::int64_t>(in_order, [&](std::int64_t item) {
              stage(item);
              return item;
            });
  }
  tbb::task_group_context group(tbb::task_group_context::isolated,
                                tbb::task_group_context::fp_settings);
  const auto overlap = [&] {
    tbb::parallel_pipeline(
        depth, chain & tbb::make_filter<std::int64_t, void>(in_order, [](std::int64_t) {}), group);
  };
  tbb::task_arena* const arena = smaller_arena();
  if (arena == nullptr) return overlap();
  arena->execute(overlap);
}

#endif

}  // namespace

int default_threads() {
  if (lost_threads_to_fork) return 1;
  static const std::optional<int> quota = process_cpu_quota();
  const auto allowed =
      tbb::global_control::active_value(tbb::global_control::max_allowed_parallelism);
  const int threads = static_cast<int>(
      std::min(static_cast<std::size_t>(tbb::this_task_arena::max_concurrency()), allowed));
  return std::max(1, std::min(threads, quota.value_or(threads)));
}

void run_slots(int slots, void (*work)(void* context, int slot), void* context) {
  if (lost_threads_to_fork) {
    for (int slot = 0; slot < slots; ++slot) work(context, slot);
    return;
  }
  if (!has_used_threads) has_used_threads = true;  // Not written again, so its line stays shared.
  share_slots(slots, work, context);
}

void run_pipeline(std::int64_t items, int depth, PipelineStages stages) {
  if (depth == 1 || lost_threads_to_fork) return run_in_turn(items, stages);
  has_used_threads = true;
  overlap_stages(items, depth, stages);
}

}  // namespace mullion::detail
