// Where the operands of one call lie: loops over its tile, innermost first, merged where every
// operand allows it.
#pragma once

#include <array>
#include <cstdint>

#include "mullion/kernels/elementwise/program.h"

namespace mullion::detail {

// Large, and so left uninitialised.
struct OperandLayout {
  int rank;  // At least 1. Only a tile of one element has a loop of extent 1.
  std::array<std::int64_t, max_rank> extents;
  std::array<std::array<std::int64_t, max_operands>, max_rank> strides;  // In bytes.
};

// Runs the program over any layout, from the corners in the frame. Operands that are not contiguous
// along a row are gathered or scattered a chunk at a time, and short rows are strung together.
void run_chunks(const RowProgram& program, Frame& frame, const OperandLayout& layout,
                std::uint64_t streaming);

}  // namespace mullion::detail
