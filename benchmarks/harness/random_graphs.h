// Large graphs of ordinary ops, drawn at random: stencils, pools, arithmetic, moves, pyramid levels
// and reductions of one f32 image, in chains with branches.
#pragma once

#include <cstdint>

#include "mullion/windows/graph.h"

namespace mullion::bench {

// A seed gives the same graph on every machine.
Graph random_graph(std::uint32_t seed);

}  // namespace mullion::bench
