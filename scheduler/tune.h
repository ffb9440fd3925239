// Searching for the fastest schedule of a graph on this machine, by measuring.
//
// The search starts from the planner's own choices and changes one at a time: the strategy, and for
// each group, slowest first, its tile, sliding, streaming, threads and where it is cut. A change
// stays only if it beats the best so far in two separate interleaved races, so noise is not saved.
#pragma once

#include <functional>

#include "mullion/scheduler/plan.h"

namespace mullion {

struct TuneOptions {
  PlanOptions plan = {};                      // Its schedule is the one to beat.
  double seconds = 10;                        // It ends sooner if no change is left to try.
  std::function<void(double)> progress = {};  // Told the fraction of the time that is used.
};

struct Tuning {
  Schedule schedule;
  // From one last race of the result against the schedule to beat, which is the baseline.
  double median_us = 0;
  double baseline_us = 0;
  int trials = 0;  // How many other schedules were timed.
};

Tuning tune(const Graph& graph, const TuneOptions& options = {});

}  // namespace mullion
