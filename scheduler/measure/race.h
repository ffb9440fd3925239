// Timing several pieces of work against each other, in interleaved rounds.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <vector>

namespace mullion::detail {

class Stopwatch {
 public:
  double seconds() const { return std::chrono::duration<double>(Clock::now() - start_).count(); }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
};

// Does its work `count` times, so that work shorter than the clock's tick can be timed in batches.
using Runner = std::function<void(std::int64_t count)>;

// The median seconds of one run of each. It takes about `seconds`, and at least three rounds.
std::vector<double> race(const std::vector<Runner>& runners, double seconds,
                         const std::function<void(double)>& progress = {});

}  // namespace mullion::detail
