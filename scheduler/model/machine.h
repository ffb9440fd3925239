// What the planner knows of the machine.
#pragma once

#include <cstdint>

#include "mullion/scheduler/plan_options.h"

namespace mullion::detail {

// With the options' threads and caches, if they give any. Refuses what is out of range.
Target target_for(const PlanOptions& options);

// The parts of the listed caches that a plan can count on. A virtual machine, for one, is told of
// all of an L3 cache that it shares with many others.
Caches usable_caches(const Caches& listed, std::int64_t cpus, bool distant_l3);

// Whether one thread can count on finding this much in the last-level cache.
bool fits_l3(double bytes, const Caches& caches);
// The share of a step's results that the last-level cache can keep beside what the step reads.
double cached_share(double bytes_read, double bytes_written, const Target& target);

}  // namespace mullion::detail
