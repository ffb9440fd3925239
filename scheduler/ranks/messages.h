// What ranks send each other in a phase. All that one sends another goes in one message.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "mullion/scheduler/ranks/rank_plan.h"

namespace mullion::detail {

struct Delivery {
  int from = 0;
  HeldBox what;
};

// Each element that a rank needs and does not hold comes from the first rank that does.
class Deliveries {
 public:
  Deliveries(const RankPlan& plan, const Phase& phase);  // Both must outlive it.

  // By sender. Of each sender's, those of fixed holdings come last.
  std::vector<Delivery> to(int rank) const;

 private:
  const RankPlan& plan_;
  const Phase& phase_;
  std::map<int, BlockFinder> finders_;  // By holding.
};

struct Traffic {
  std::int64_t messages = 0;
  std::int64_t bytes = 0;
};

// About what it takes one rank to receive this much.
double exchange_ns(Traffic traffic, const Target& target);
// About what a plan takes, on the busiest rank of each phase. It is infinite if the plan has a
// loop.
double elapsed_ns(const RankPlan& plan);

struct Exchange {
  std::vector<std::string> computes;  // The tensors that it comes before.
  int steps = 0;                      // That it serves, if it is in a loop.
  // Without what a loop sends only once.
  Traffic most;  // That any rank receives.
  Traffic all;
};

// Those in which something is sent. Of a loop, they are those of its longest stride and its test.
std::vector<Exchange> exchanges_of(const RankPlan& plan);

}  // namespace mullion::detail
