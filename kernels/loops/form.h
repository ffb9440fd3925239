// The loop nest that runs an expression over a tile.
//
// Vectors run along one axis of the domain, whose indices are the *columns*. The loop's body
// computes a block of indices: `step` of them on each axis, with the expression written out once
// for each and equal terms shared. One unrolling thus serves three ends:
//
//   - All of a short axis. The channels of a pixel become separate values, and what they have in
//     common is computed once.
//   - One period of an upsampling, after which every tap moves by a whole number of elements.
//   - A band of a few rows, whose windows overlap. For the 3x3 box sum r[-1] + r[0] + r[1] of the
//     row sums r, a band of four rows needs six row sums, not twelve.
//
// Nothing in a form depends on an extent, beyond those of a pixel and of unrolled axes.
#pragma once

#include <cstdint>
#include <vector>

#include "mullion/windows/detail/node.h"

namespace mullion::detail {

// An input, an output, or the index on an axis, which moves as a pointer to bytes would.
struct LoopOperand {
  std::int64_t size = 1;  // Of an element.
  // For each of its axes: the domain's axis that it follows or -1, and by how many elements for
  // each block.
  TapOffsets follows = {-1, -1, -1, -1, -1, -1, -1, -1};
  TapOffsets advance = {};
  // The strides, in elements, that are part of the code. On the axes with 0, each tap has a pointer
  // of its own. Memory that is laid out otherwise takes a detour through a buffer.
  TapOffsets baked = {};
  std::int64_t step = 0;         // The bytes from one column to the next that the code counts on.
  std::int64_t gathered = 0;     // 1 if no dense tensor has that step.
  std::int64_t is_view = 0;      // 1 if it is read at computed coordinates. Its pointer stays put.
  std::int64_t table_bytes = 0;  // Of a view that is always the same few vectors, if it is dense.
};

struct LoopShape {
  Index steps;
  int column_axis = -1;  // Either may be missing.
  int row_axis = -1;
  int inputs = 0;  // The operands are these, then the outputs, then the indices.
  int outputs = 0;
  std::vector<LoopOperand> operands;
};

// An expression whose taps and indices name operands. Result k goes to `stores[k]`.
struct LoopBody {
  Expression expression;
  std::vector<Tap> stores;
};

// For a kernel whose steps are those of `choose_steps`.
LoopShape loop_shape(const Compute& compute, const Box& window);
// The body for one block.
LoopBody block_body(const Compute& compute, const LoopShape& shape);
// The body for a band of `height` blocks down the rows. The copies of each term are neighbours, so
// that they hide each other's latency and share their constants.
LoopBody band_body(const LoopBody& block, const LoopShape& shape, int height);

// The same expression, with its terms in an order that keeps few values alive.
Expression in_register_order(const Expression& expression);

}  // namespace mullion::detail
