// Timing plans as `mullion bench` does: whole runs on seeded inputs, in dense memory that was
// touched beforehand, with each donated input as the storage of the output that takes it over.
// Tensors are padded only for plans that forbid staging.
//
// The candidates take turns in rounds and share their tensors, so that a change in the machine's
// load falls on all alike. Compare the figures of one call, not those of two.
#pragma once

#include <cstdint>
#include <functional>
#include <iosfwd>
#include <string>
#include <vector>

#include "mullion/scheduler/plan.h"

namespace mullion {

struct MeasureOptions {
  double seconds = 1;  // For the whole call, though each plan is timed at least three times.
  bool roof = true;
  bool breakdown = false;
  std::function<void(double)> progress = {};  // Told the fraction done, between rounds.
};

// The share of a run that one stage took, in separate runs under an Observer.
struct StageTime {
  int step = 0;
  std::string op;
  std::string tensor;  // The last that the stage computes.
  double us = 0;       // A plan's stages add up to its median.
};

struct Measurement {
  Strategy strategy = Strategy::automatic;
  int threads = 1;
  std::int64_t workspace_bytes = 0;
  double median_us = 0;
  // The time to copy half of `Plan::min_traffic_bytes()`: the fastest of memcpy, a vector loop and
  // streaming stores, on one thread or on all of the plan's. 0 if it was not asked for.
  double roof_us = 0;
  std::vector<StageTime> stages;
  std::string name = {};  // For the caller to set. Tables show it in place of the strategy.
};

// One result for each plan. The plans must bind the same inputs and outputs.
std::vector<Measurement> measure(const std::vector<Plan>& plans,
                                 const MeasureOptions& options = {});

// A table, and under it any breakdowns.
std::ostream& operator<<(std::ostream& out, const std::vector<Measurement>& measurements);

}  // namespace mullion
