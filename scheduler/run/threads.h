// The one place where threads are started.
#pragma once

namespace mullion::detail {

// All that the process may use: the caller's arena, within the container's CPU limit.
int default_threads();

// Calls work(context, slot) for each slot in [0, slots), side by side where threads are free, and
// returns when all have. `work` does not throw.
void run_slots(int slots, void (*work)(void* context, int slot), void* context);

}  // namespace mullion::detail
