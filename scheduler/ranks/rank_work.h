// One rank's work in a phase, as parts. The inner ones need only the rank's own blocks, and so run
// while the messages travel. The outer ones are the rim around them.
#pragma once

#include <vector>

#include "mullion/scheduler/ranks/rank_plan.h"

namespace mullion::detail {

struct RankWork {
  std::vector<Part> inner;
  std::vector<Part> outer;
};

RankWork work_of_rank(const RankPlan& plan, const Phase& phase, int rank);

}  // namespace mullion::detail
