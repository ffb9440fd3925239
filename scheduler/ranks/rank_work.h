// One rank's work in a phase, as parts. The inner ones need only the rank's own blocks, and so run
// while the messages travel. The outer ones are the rim around them.
#pragma once

#include <optional>
#include <vector>

#include "mullion/scheduler/ranks/rank_plan.h"

namespace mullion::detail {

struct RankWork {
  std::vector<Part> inner;
  std::vector<Part> outer;
};

// If a box of the blocks is `swept`, it is left out, and there are no inner parts.
RankWork work_of_rank(const RankPlan& plan, const Phase& phase, int rank,
                      const std::optional<Box>& swept = {});

// Whether the rank holds all that this box of its blocks needs.
bool needs_no_message(const RankPlan& plan, const Phase& phase, int rank, const Box& box);

}  // namespace mullion::detail
