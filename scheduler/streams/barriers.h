// A barrier is a tensor that is finished before any part that reads it starts.
//
// Each part of x - mean(x) needs the mean, which needs all the partial sums, which need all of x.
// With the mean as a barrier, a part needs only its own box of x. The mean in turn is one element,
// and cannot be cut; with the partial sums as a barrier too, they are computed in parts.
#pragma once

#include <cstdint>

#include "mullion/scheduler/streams/choose_parts.h"

namespace mullion::detail {

// The computed tensor that should become a barrier next for this pass, or -1. One of more than
// `most_bytes` is named only if the pass does not fit.
int next_barrier(const PlanData& plan, PartTracer& tracer, const PassPlan& chosen,
                 std::int64_t most_bytes);

}  // namespace mullion::detail
