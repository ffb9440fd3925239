// Packing blocks of memory by lifetime, for the workspace and for a worker's scratch.
#pragma once

#include <cstdint>
#include <span>

namespace mullion::detail {

struct Block {
  std::int64_t bytes = 0;
  int first = 0;  // It is in use from `first` to `last`, both included.
  int last = 0;
  std::int64_t offset = 0;
};

// Sets offsets, in whole cache lines, so that blocks in use at one time have a line between them:
// that staggers them in the cache, and lets a sanitizer see an overrun. Returns the total size.
// Best fit, in O(n log n).
std::int64_t pack(std::span<Block> blocks);

}  // namespace mullion::detail
