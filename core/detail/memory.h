// Memory for tensors and workspaces.
#pragma once

#include <cstdint>
#include <memory>

namespace mullion::detail {

// Zeroed and aligned to a cache line. Large blocks ask for huge pages, and successive ones start at
// different offsets in a page, so that they do not compete for cache sets. Throws
// Error(out_of_memory), with the size, if the system refuses.
std::shared_ptr<void> allocate(std::int64_t bytes);

// What the process could still touch: the least of free memory and swap, and its limits.
std::int64_t available_memory();
// Throws Error(out_of_memory), with both figures, if it could not touch this much more. `bytes` is
// a double so that a sum of sizes cannot overflow.
void expect_memory(double bytes, const char* subject = "this");

}  // namespace mullion::detail
