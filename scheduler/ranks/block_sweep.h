// A rank sweeps its block as one process sweeps a stretch (loops/skew.h): in place, several steps
// at a time, drawing back from the ends at which other ranks' blocks begin. That needs no message.
// The rim that it leaves is computed as a part of the unrolled steps, from the messages and from a
// copy of the block's own edge, which is taken before the sweep overwrites it.
//
//   step 3   r r r s s s s s s r r r        s: swept
//   step 2       . s s s s s s s s .        r: the rim
//   step 1   . . s s s s s s s s s s . .    .: computed on the way to the rim, and not kept
#pragma once

#include <optional>

#include "mullion/scheduler/loops/loop_plan.h"

namespace mullion::detail {

// Whether blocks of the loop's states can be swept at all.
bool may_sweep_blocks(const LoopPlan& loop);

// The loop's plan, with its sweeps and its buffers cut down to a block that is not empty. Its views
// are still in the coordinates of whole tensors. Nothing if the block spans an axis only in part
// that cannot be cut.
std::optional<LoopPlan> plan_for_block(const LoopPlan& whole, const Box& block);

// What a sweep of so many steps finishes of the block. It is empty if the block is too thin.
Box swept_box(const LoopPlan& plan, const Box& block, int steps);

// About what such a sweep takes on one thread.
double sweep_ns(const LoopPlan& plan, const Box& swept, int steps);

}  // namespace mullion::detail
