// What a lane program costs, counted in simple vector instructions.
#pragma once

#include "mullion/core/target.h"
#include "mullion/kernels/loops/lanes.h"

namespace mullion::detail {

// For one index, given how many a block has.
double vector_ops_of(const LaneProgram& program, const LoopShape& shape, InstructionSet set);

// The most computed values that are alive at once. Loads and constants can be read again.
int most_alive(const LaneProgram& program);
// How many vectors a turn of the loop should compute, so that it does not wait on one long chain,
// as in `pow`, or so that the taps of neighbouring vectors share their loads.
int vectors_per_turn(const LaneProgram& program, InstructionSet set);

}  // namespace mullion::detail
