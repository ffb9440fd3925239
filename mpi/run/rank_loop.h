// Runs one rank's share of a loop, a stride of steps at a time.
#pragma once

#include <cstdint>
#include <deque>
#include <span>
#include <vector>

#include "mullion/mpi/run/rank_runner.h"
#include "mullion/mpi/run/rank_states.h"

namespace mullion::detail {

class RankLoop {
 public:
  // `memory` is as for `states_of_rank`, and `bytes` does not count it.
  RankLoop(const RankPlan& outer, const LoopPhase& loop, Ranks& ranks, std::byte* memory);

  std::int64_t bytes() const;
  // `blocks` are by holding of the outer plan. It throws if the ranks agree on a failure.
  void run(std::span<const AnyView> blocks, const RunOptions& options);

 private:
  std::int64_t agree_on_count(std::span<const AnyView> blocks);
  std::size_t next_stride(std::int64_t done, std::int64_t count) const;
  bool is_test(std::size_t stride) const { return stride == loop_.strides.size(); }
  int steps_of(std::size_t stride) const {
    return is_test(stride) ? 1 : loop_.strides[stride].steps;
  }
  void take_stride(std::size_t stride, std::int64_t done, bool again, const RunOptions& options);
  void write_results(std::int64_t done) const;

  const LoopPhase& loop_;
  const Iteration& iteration_;
  Ranks& ranks_;
  std::unique_ptr<RankStates> states_;
  std::deque<RankRunner> runners_;  // For each stride, and then for the test.
  std::vector<AnyView> results_;
  std::vector<AnyView> ports_;  // Of a stride.
  std::uint8_t holds_ = 0;      // The condition.
};

}  // namespace mullion::detail
