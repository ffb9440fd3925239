// Memory for tensors and workspaces.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

namespace mullion::detail {

// Zeroed and aligned to a cache line. Large blocks ask for huge pages, and successive ones start at
// different offsets in a page, so that they do not compete for cache sets. Throws
// Error(out_of_memory), with the size, if the system refuses.
std::shared_ptr<void> allocate(std::int64_t bytes);

// What the process's control groups leave it. `root` is as for control_group_folders.
std::int64_t left_in_control_groups(const std::string& root = {});
// What it could still map, under `ulimit -v` and `ulimit -d`.
std::int64_t available_address_space();
// What the process could still touch: the least of free memory and swap, and its limits.
std::int64_t available_memory();
// Throws Error(out_of_memory), with both figures, if it could not touch this much more. `bytes` is
// a double so that a sum of sizes cannot overflow.
void expect_memory(double bytes, const char* subject = "this");

}  // namespace mullion::detail
