// Running a program over contiguous rows.
#pragma once

#include <cstdint>

#include "mullion/kernels/elementwise/program.h"

namespace mullion::detail {

// The frame gives each operand's first row and pitch, and its rows are spent. `width` is at least
// one granule. An output may be the same memory as any input of its element size. Bit k of
// `streaming` asks for streaming stores to output k, which its whole cache lines then get.
void run_rows(const RowProgram& program, Frame& frame, std::int64_t rows, std::int64_t width,
              std::uint64_t streaming);

}  // namespace mullion::detail
