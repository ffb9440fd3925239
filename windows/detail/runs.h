// Arithmetic on the runs of one axis of an index map.
#pragma once

#include <algorithm>
#include <cstdint>

#include "mullion/windows/detail/index_map.h"

namespace mullion::detail {

// Repeat r of the run, as a run of its own.
inline Run repeat_of(const Run& run, std::int64_t r) {
  return {run.at + r * run.period, run.count, run.from + r * run.drift, run.step};
}

// One repeat of `run`, made into `repeats` of them.
inline Run repeated(const Run& run, std::int64_t repeats, std::int64_t period,
                    std::int64_t drift = 0) {
  if (repeats == 1) return repeat_of(run, 0);
  return {run.at, run.count, run.from, run.step, repeats, period, drift};
}

// Calls `take` with at most three runs, in order, that hold the part of `run` inside `span`.
template <class Take>
void clip(const Run& run, Interval span, Take&& take) {
  span = intersect(span, run.span());
  if (span.is_empty()) return;
  const auto take_part = [&](const Run& one) {
    const Interval part = intersect(span, {one.at, one.at + one.count});
    if (part.is_empty()) return;
    take(Run{part.lo, part.extent(), one.from + (part.lo - one.at) * one.step, one.step});
  };
  if (run.repeats == 1) return take_part(run);

  std::int64_t first = (span.lo - run.at) / run.period;
  const std::int64_t last = (span.hi - 1 - run.at) / run.period;
  if (first == last) return take_part(repeat_of(run, first));
  if (run.at + first * run.period < span.lo) take_part(repeat_of(run, first++));
  const bool cut = run.at + last * run.period + run.count > span.hi;
  const std::int64_t whole = last - first + (cut ? 0 : 1);
  if (whole > 0) take(repeated(repeat_of(run, first), whole, run.period, run.drift));
  if (cut) take_part(repeat_of(run, last));
}

// The smallest interval around all that the run adds to its source axis.
inline Interval values_of(const Run& run) {
  const std::int64_t along = (run.count - 1) * run.step;
  const std::int64_t across = (run.repeats - 1) * run.drift;
  return {run.from + std::min<std::int64_t>(along, 0) + std::min<std::int64_t>(across, 0),
          run.from + std::max<std::int64_t>(along, 0) + std::max<std::int64_t>(across, 0) + 1};
}

inline void sort_runs(std::vector<Run>& runs) {
  std::sort(runs.begin(), runs.end(), [](const Run& a, const Run& b) { return a.at < b.at; });
}

}  // namespace mullion::detail
