// What `mullion plan --ranks N` shows: the blocks, and what the ranks would send each other.
#pragma once

#include <iosfwd>
#include <string>

#include "mullion/scheduler/ranks/rank_plan.h"

namespace mullion::cli {

void print_ranks(std::ostream& out, const detail::RankPlan& plan);
std::string ranks_json(const detail::RankPlan& plan);

}  // namespace mullion::cli
