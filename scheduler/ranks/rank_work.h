// One rank's work in a phase, as parts. The inner ones need only the rank's own blocks, and so run
// while the messages travel. The outer ones are the rim around them.
//
// Take the rows [100, 200) of a filter that reads 2 rows each way. A search outwards from row 150
// finds that [102, 198) needs no message, so that is the inner part, and [100, 102) and [198, 200)
// are the outer ones. A part that would hold much between its steps is halved, to stay in the
// cache.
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
