// Composition of the runs of one axis. A run is read as a function from its indices to its values,
// which are what it adds to its source axis.
//
// For example, padding 6 elements by 2 gives a run that takes the indices 2 to 7 to the values 0 to
// 5. A slice [1::2] of the result takes the indices 0 to 4 to 1, 3, 5, 7 and 9. To compose them,
// the slice's run is first cut down to its *preimage*: the indices 1 to 3, whose values the pad's
// run holds. Passing those through the pad's run gives {at 1, count 3, from 1, step 2}.
//
// Where the inner run repeats, the outer one meets it in the same phase again after some cycle. One
// cycle is composed and then repeated, so that the work does not grow with the number of cycles.
#pragma once

#include <cstdint>
#include <vector>

#include "mullion/windows/detail/index_map.h"

namespace mullion::detail {

// Bounds the work that would otherwise grow with extents. Once it is overdrawn, the functions that
// take it stop early, and their results must be thrown away.
class Budget {
 public:
  static constexpr std::int64_t usual = 256;  // In runs and products made.

  explicit Budget(std::int64_t units = usual) : left_(units) {}

  bool spend(std::int64_t units) {
    left_ = units > left_ ? -1 : left_ - units;
    return !overdrawn();
  }
  void overdraw() { left_ = -1; }
  bool overdrawn() const { return left_ < 0; }

 private:
  std::int64_t left_;
};

// The smallest interval around the values of all the runs.
Interval values_of(const std::vector<Run>& runs);

// The greatest common divisor of the values of joined runs, and a scaling of them that is exact.
std::int64_t common_step(const std::vector<Run>& runs);
void rescale(std::vector<Run>& runs, std::int64_t factor, std::int64_t divisor);

// Appends the parts of `run` whose values lie in `values`.
void append_preimage(const Run& run, Interval values, std::vector<Run>& out, Budget& budget);

// Appends i -> inner(outer(i)), for the indices of `outer` whose values `inner` holds.
void append_composed(const Run& outer, const Run& inner, std::vector<Run>& out, Budget& budget);

// Sorts the runs, and joins those that continue each other. A run of one element gets step 0.
void join_runs(std::vector<Run>& runs);

}  // namespace mullion::detail
