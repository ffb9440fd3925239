// Timing. Times on a shared machine drift by tens of percent, so only ratios mean anything, and
// only between things that took turns: every figure comes from a race among all that it is
// compared with.
#pragma once

#include <functional>
#include <string>
#include <vector>

namespace mullion::bench {

// One way of doing a piece of work. It owns, or outlives, all the memory that it uses.
struct Variant {
  std::string name;
  std::function<void()> run;
};
using Variants = std::vector<Variant>;

struct RaceOptions {
  int rounds = 9;
  double turn_us = 20'000;  // A turn is at least one call.
};

// Gives the runners turns under Google Benchmark, and returns each one's median in microseconds.
std::vector<double> race(const Variants& runners, const RaceOptions& options = {});

// Peers allocate temporaries in each call. If the C library hands those back to the system, they
// are faulted in afresh each time, and a peer can take six times as long.
void keep_freed_memory();

// The winner of a short race. It must be timed afresh, as its win is partly luck.
Variant fastest(const Variants& variants);

}  // namespace mullion::bench
