// Aims a lookahead at what a step's next tile touches of its stored tensors.
#pragma once

#include <vector>

#include "mullion/core/detail/lookahead.h"
#include "mullion/scheduler/run/bound_step.h"

namespace mullion::detail {

class TileLookahead {
 public:
  // Makes room for a step, so that aiming allocates nothing.
  void reserve(const TiledStep& step) { areas_.reserve(step.fetches.size()); }
  // As `tile` starts. If `next` is the same tile, there is nothing to fetch.
  void aim(const BoundStep& bound, const Index& tile, const Index& next);
  Lookahead& lookahead() { return lookahead_; }

 private:
  std::vector<FetchArea> areas_;
  Lookahead lookahead_;
};

}  // namespace mullion::detail
