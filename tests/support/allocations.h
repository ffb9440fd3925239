// Test programs replace operator new, to count its calls and to make one of them fail.
#pragma once

#include <cstdint>

namespace mullion::test {

// The thread sanitizer's build starts a thread for each slot, which allocates, in place of TBB.
#ifdef MULLION_STD_THREADS
inline constexpr bool runs_on_tbb = false;
#else
inline constexpr bool runs_on_tbb = true;
#endif

// Since the program began, on all threads.
std::int64_t allocations_made();
std::int64_t allocations_made_here();  // On this one.
// Made and not yet freed, counting only this thread's calls.
std::int64_t allocations_held();

// While it lives, this thread's allocations succeed `successes` times, and then one fails.
class FailingAllocation {
 public:
  explicit FailingAllocation(std::int64_t successes);
  FailingAllocation(const FailingAllocation&) = delete;
  FailingAllocation& operator=(const FailingAllocation&) = delete;
  ~FailingAllocation();

  bool happened() const;
};

}  // namespace mullion::test
