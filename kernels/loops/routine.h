// An expression's loops, ready to run.
#pragma once

#include <bit>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>

#include "mullion/core/detail/lookahead.h"
#include "mullion/kernels/codegen/code.h"
#include "mullion/kernels/loops/interpreter.h"

namespace mullion::detail {

// The planner's passes keep expressions within these.
inline constexpr int most_loop_operands =
    most_expression_inputs + most_expression_outputs + max_rank;

// One lane program, with its code or its interpreter.
struct Routine {
  const LaneProgram* program = nullptr;
  std::unique_ptr<Code> code;
  std::optional<Interpreter> interpreter;
  std::int64_t lanes = 1;   // It takes no fewer columns.
  std::size_t fetches = 0;  // As in SelectOptions.
  std::size_t row_count = 0;
  std::int64_t column_work = 0;  // The bytes that a column has of the first output.

  void run(std::uintptr_t* rows, Interval columns, bool streaming = false) const {
    if (code == nullptr) return interpreter->run(rows, columns.lo, columns.hi);
    code->function(streaming)(rows, columns.lo, columns.hi, nullptr, 1);
  }
};

struct Routines {
  const LoopShape* shape = nullptr;
  Routine single;
  std::optional<Routine> band;      // If several rows at once are cheaper.
  std::optional<Routine> wide;      // Or else, if several vectors of a row at once are faster.
  std::optional<Routine> cautious;  // If it has views. See lanes.h, also for the next.
  std::optional<Routine> tabled;
  std::uint64_t streaming = 0;  // The outputs that their streaming functions stream.
};

// Where one operand lies in a plane of a tile. Strides count bytes.
struct PlaneOperand {
  std::uintptr_t corner;
  std::int64_t column;
  std::int64_t row;
  const std::int64_t* strides;  // Of its view, in elements.
};

// Bands of rows, all of one routine.
struct Bands {
  const LoopShape& shape;
  const Routine& routine;
  const PlaneOperand* operands;
  std::uintptr_t* rows;    // The routine's, at the first band. Running moves them on.
  std::int64_t* advances;  // Of each row, from one band to the next.
  Lookahead* lookahead;

  // Call it before each band, for the lines that the routine is to fetch.
  void look_ahead(std::int64_t columns) const {
    if (lookahead == nullptr) return;
    lookahead->hand_out(columns * routine.column_work, {rows + routine.row_count, routine.fetches},
                        columns >> std::countr_zero(static_cast<std::uint64_t>(routine.lanes)));
  }
  void move_on() const {
    for (std::size_t row = 0, count = routine.row_count; row < count; ++row)
      rows[row] += advances[row];
  }
  // Runs so many, in place and from their first column.
  void run(std::int64_t count, std::int64_t columns, bool streaming = false) const;
};

// Runs bands with some operands copied through a buffer that is laid out as the routine expects.
// That serves any strides, and rows shorter than a vector. It leaves the rows where they were.
struct DetourOptions {
  std::uint64_t misfits = 0;  // Bit k: operand k.
  bool in_place = false;      // So no output may be written while its block is being read.
};
void run_through_buffer(const Bands& bands, std::int64_t count, Interval columns,
                        DetourOptions options);

// The kernel's function.
void run_tile(const Routines& routines, const Call& call);

}  // namespace mullion::detail
