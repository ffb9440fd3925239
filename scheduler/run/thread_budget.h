// How many threads the system will let the process start.
#pragma once

#include <cstddef>

namespace mullion::detail {

// Up to `wanted` more threads with stacks of this size. Under a limit on address space or on
// processes, they take no more than half of what is left.
int affordable_threads(int wanted, std::size_t stack_bytes);

}  // namespace mullion::detail
