// How many threads the system will let the process start, and keep busy.
#pragma once

#include <cstddef>
#include <optional>
#include <string>

namespace mullion::detail {

constexpr int max_threads = 4096;

// The CPUs that the tightest quota of the process's control groups amounts to, rounded up.
// `root` is as for control_group_folders.
std::optional<int> process_cpu_quota(const std::string& root = {});

// Up to `wanted` more threads with stacks of this size. Under a limit on address space or on
// processes, they take no more than half of what is left.
int affordable_threads(int wanted, std::size_t stack_bytes);

}  // namespace mullion::detail
