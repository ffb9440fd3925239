// Chooses how a pass is cut into parts, and how many are under way at once.
//
// It starts from one part, and doubles the count on one axis at a time: while the parts are too
// large, on the axis that saves the most memory for the least added work; after that, on the one
// that saves time. So an image is cut into bands of rows, a volume into slabs or columns as its
// halos suggest, and channels that are computed together stay together.
#pragma once

#include <cstdint>

#include "mullion/scheduler/streams/survey.h"

namespace mullion::detail {

struct PassPlan {
  StreamPass pass;
  PassSurvey survey = {};
  int threads = 1;
  int depth = 1;  // With 3, one part is read and one written while a third is computed.
  bool fits = false;
  std::int64_t bytes = 0;
  double ns = 0;
};

// If nothing fits in `memory`, it gives the plan that needs the least.
PassPlan choose_parts(const PlanData& plan, PartTracer& tracer, StreamPass pass,
                      std::int64_t memory);

}  // namespace mullion::detail
