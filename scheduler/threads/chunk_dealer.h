// Shares numbered chunks of work out among slots. Each slot starts on a stretch of its own, and
// then helps the others. So a thread reads memory in long runs, and finds in its own caches what it
// left there in the last step or run, and yet a late thread holds nobody up.
//
// With 5 chunks and 2 slots, slot 0 starts on chunks 0 to 2, and slot 1 on 3 and 4. If slot 1 ends
// while slot 0 is still at chunk 1, it takes chunk 2.
#pragma once

#include <atomic>
#include <cstdint>
#include <exception>
#include <utility>
#include <vector>

#include "mullion/core/detail/math.h"
#include "mullion/scheduler/threads/threads.h"

namespace mullion::detail {

class ChunkDealer {
 public:
  // Makes room for so many slots, so that `share` allocates nothing.
  void reserve(int slots) { stretches_ = std::vector<Stretch>(slots); }

  // Calls `run(slot, chunk, resumes)` once for each chunk, where `resumes` says that the slot's
  // last chunk was the one before it. Each slot then calls `finish()`, which must not throw. A slot
  // stops when `run` throws, and the first exception is thrown again here when all have ended.
  template <class Run, class Finish>
  void share(std::int64_t chunks, int slots, const Run& run, const Finish& finish) {
    deal(chunks, slots);
    auto work = [this, run, finish](int slot) {
      drain(slot, run);
      finish();
    };
    if (slots == 1) {
      work(0);
    } else {
      using Work = decltype(work);
      // Each slot takes a copy, so as not to keep reading the stack that the caller is writing.
      run_slots(
          slots,
          [](void* shared, int slot) {
            const Work own = *static_cast<Work*>(shared);
            own(slot);
          },
          &work);
    }
    if (failed_.exchange(false)) std::rethrow_exception(std::exchange(failure_, nullptr));
  }
  template <class Run>
  void share(std::int64_t chunks, int slots, const Run& run) {
    share(chunks, slots, run, [] {});
  }

  // Set once a slot has thrown, so that the others can skip their work.
  const std::atomic<bool>& failed() const { return failed_; }

 private:
  struct alignas(cache_line) Stretch {
    std::atomic<std::int64_t> next = 0;
    std::int64_t end = 0;
  };

  void deal(std::int64_t chunks, int slots) {
    slots_ = slots;
    for (int slot = 0; slot < slots; ++slot) {
      stretches_[slot].next.store(ceil_div(chunks * slot, slots), std::memory_order_relaxed);
      stretches_[slot].end = ceil_div(chunks * (slot + 1), slots);
    }
  }

  template <class Run>
  void drain(int slot, const Run& run) noexcept {
    try {
      std::int64_t following = -1;
      for (int k = 0; k < slots_; ++k) {
        Stretch& stretch = stretches_[(slot + k) % slots_];
        while (stretch.next.load(std::memory_order_relaxed) < stretch.end) {
          const std::int64_t chunk = stretch.next.fetch_add(1, std::memory_order_relaxed);
          if (chunk < stretch.end) run(slot, chunk, std::exchange(following, chunk + 1) == chunk);
        }
      }
    } catch (...) {
      if (!failed_.exchange(true)) failure_ = std::current_exception();
    }
  }

  std::vector<Stretch> stretches_;
  int slots_ = 0;
  std::atomic<bool> failed_ = false;
  std::exception_ptr failure_;
};

}  // namespace mullion::detail
