// The planner's passes, in the order in which they run.
#pragma once

#include <functional>
#include <iosfwd>

#include "mullion/scheduler/passes/program.h"

namespace mullion::detail {

// Checks the options against the graph, and notes on each tensor what they ask of it.
void read_options(Program& program);
// Validity, demand and padding of the graph as the user built it.
void propagate(Program& program);
// In a plan for parts, writes out the steps of short loops.
void unroll_loops(Program& program);
// Replaces the ops that have an adaptation, and lets their readers keep the channels last.
void lower_ops(Program& program);
// Runs the ops that read only constants, once.
void fold_constants(Program& program);
// For parts: makes kernels of dynamic slices and updates, so that their windows say what they read.
void lower_dynamic_ops(Program& program);
// Gives each move one output, and composes chains of them into one.
void compose_moves(Program& program);
// Adds the copies that give outputs memory of their own.
void separate_outputs(Program& program);
// Replaces each carried op with its parts, and adds the tensors of their partial results.
void split_carried(Program& program);
// Finds what the lowered graph needs of each tensor, and drops the ops that nothing needs.
void prune(Program& program);
// The same, but `edit` may replace each op that is needed, once the demand on its outputs is known.
void prune(Program& program, const std::function<void(std::shared_ptr<const Node>&)>& edit);
// Lets a move that merges short axes, such as a pixel shuffle, run in tiles between kernels.
void interleave_phases(Program& program);
// Substitutes expressions, and the moves that are taps, into their readers.
void inline_expressions(Program& program);
// Unrolls the short axes of each expression, prices its loops, and prunes again.
void shape_loops(Program& program);
// Computes the rim that a periodic border reads as a part of the tensor, so that tiles need not
// wrap.
void unwrap_borders(Program& program);
// Narrows the windows of loads at computed coordinates, by interval analysis.
void find_windows(Program& program);
// Lets a kernel that can do so run the expression that reads its result.
void attach_epilogues(Program& program);
// Gives each kernel that reads a pad its own, so that the pad can become its border.
void share_borders(Program& program);
// For parts and sweeps: stores what is read at both ends, so that a box needs nothing between them.
void cut_at_seams(Program& program);
// Stores the reductions of what is computed with an output, so that both can share their tiles.
void end_groups_at_reductions(Program& program);
// Forms groups, from the outputs backwards, and sends producers into the slots of stored moves.
void form_groups(Program& program);
// Chooses each group's tiles, and prices it.
void choose_tiles(Program& program);
// Cuts the groups that are cheaper in parts, and then runs the last two passes again.
void cut_groups(Program& program);
// Turns moves of one piece into views, and gives all other stored tensors roots.
void place_tensors(Program& program);
// Makes one pass of copies that read the same tensors, and puts groups into waves.
void order_groups(Program& program);
// Lets ops overwrite dead or donated operands, and packs the rest into the workspace.
void assign_memory(Program& program);
// Writes the steps and waves.
void emit_steps(Program& program);
// Gives each expression its code, or its interpreter.
void generate_code(Program& program);
// Writes the inputs and outputs, and where each of the user's tensors ended up.
void emit_ports(Program& program);
// Writes down every choice, as a schedule that leads to the same plan.
void record_schedule(Program& program);

void dump(std::ostream& out, const Program& program);

}  // namespace mullion::detail
