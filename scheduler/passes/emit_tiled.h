// From a tiled group to the step that runs it.
#pragma once

#include <memory>

#include "mullion/scheduler/passes/program.h"

namespace mullion::detail {

// Fills in the step's work, places, outputs, tiles and scratch, and records its copies.
void emit_tiled(Program& program, const Group& group, Step& step);

// Null if no pad is wider than 0.
std::unique_ptr<BorderMap> border_map(const Access& access, const Shape& shape,
                                      const Padding& pads);

// Where a node writes an output. For a move, that is in the coordinates of its domain.
Place target_of(Program& program, const Node& node, int output);

// Records what a stored move writes, in the step that is being emitted.
void record_move(Program& program, const Node& node, const Box& window);

}  // namespace mullion::detail
