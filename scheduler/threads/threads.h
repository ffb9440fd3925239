// The one place where threads are started.
#pragma once

#include <cstdint>
#include <functional>
#include <span>

namespace mullion::detail {

// All that the process may use: the caller's arena, within the container's CPU limit.
int default_threads();

// Calls work(context, slot) for each slot in [0, slots), side by side where threads are free, and
// returns when all have. `work` does not throw.
void run_slots(int slots, void (*work)(void* context, int slot), void* context);

// Takes each item in [0, items) through the stages, with at most `depth` under way at once. Each
// stage sees one item at a time, in order. An exception ends it, and reaches the caller.
void run_pipeline(std::int64_t items, int depth,
                  std::span<const std::function<void(std::int64_t)>> stages);

}  // namespace mullion::detail
