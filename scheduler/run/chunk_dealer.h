// Shares a wave's chunks out among its slots. Each slot starts on a stretch of its own, and then
// helps the others. So a thread reads memory in long runs, and finds in its own caches what it left
// there in the last step or run, and yet a late thread holds nobody up.
#pragma once

#include <atomic>
#include <cstdint>
#include <vector>

#include "mullion/core/detail/math.h"

namespace mullion::detail {

class ChunkDealer {
 public:
  explicit ChunkDealer(int most_slots = 0) : stretches_(most_slots) {}

  // Call while no slot is at work.
  void deal(std::int64_t chunks, int slots) {
    slots_ = slots;
    for (int slot = 0; slot < slots; ++slot) {
      stretches_[slot].next.store(ceil_div(chunks * slot, slots), std::memory_order_relaxed);
      stretches_[slot].end = ceil_div(chunks * (slot + 1), slots);
    }
  }

  // Calls `run(chunk)` until none is left. Each chunk goes to one slot.
  template <class Run>
  void drain(int slot, const Run& run) {
    for (int k = 0; k < slots_; ++k) {
      Stretch& stretch = stretches_[(slot + k) % slots_];
      while (stretch.next.load(std::memory_order_relaxed) < stretch.end) {
        const std::int64_t chunk = stretch.next.fetch_add(1, std::memory_order_relaxed);
        if (chunk < stretch.end) run(chunk);
      }
    }
  }

 private:
  struct alignas(cache_line) Stretch {
    std::atomic<std::int64_t> next = 0;
    std::int64_t end = 0;
  };

  std::vector<Stretch> stretches_;
  int slots_ = 0;
};

}  // namespace mullion::detail
