// A lane program is a loop's body as both back ends run it.
//
// All its values have lanes of one width, so a value is one register and a condition fits every
// other value. The width is the least that holds each term's bounds: i32 arithmetic on bytes runs
// in 16-bit lanes if no result can outgrow them. Loads extend and stores truncate. A narrower float
// lies in the low end of its lane, and a condition is a lane of all ones or of zeros.
//
// Its terms are those of an expression, but registers have no types. A term's type says how it
// reads the bytes of its operands, and:
//   - `tap`, `index` and `store` name a site with `bits`. The type is the element's in memory.
//   - A shift without a second operand shifts by `bits`.
//   - `convert` is between f32 and i32, f64 or f16.
//   - `locate` is spelled out, with rows that hold a view's bounds and strides in place of
//   pointers.
//     `load` names the site of the view, and always reads 4 or 8 bytes, all of them between its
//     first element and its last. That needs a view of at least that many bytes and under 2 GiB. A
//     *cautious* program takes any: it has lanes of 8 bytes, its `load` stops at the offset `b`,
//     and it is only interpreted. A program *with tables* needs those views to be dense, and is
//     only run as code. From a table, `load` reads the aligned word that holds the offset.
//   - No integer uses `le`, and only one of 64 bits uses `div`.
#pragma once

#include <cstdint>
#include <vector>

#include "mullion/kernels/loops/form.h"

namespace mullion::detail {

struct LaneProgram {
  // A pointer that the caller gives, to column 0 of a row of an operand.
  struct Row {
    // Or of a view, on the axis `at[0]`: its first index, its extent less one, and its stride in
    // bytes; or the offset of the byte after its last element.
    enum class Holds : std::uint8_t { pointer, first, last, stride, end };

    int operand = 0;
    TapOffsets at = {};     // On the axes that are not baked.
    std::int64_t step = 0;  // As in LoopOperand.
    Interval bytes;         // Around those that its sites touch for column 0.
    Holds holds = Holds::pointer;
    std::int64_t table_bytes = 0;  // In a program with tables, as in LoopOperand.
  };
  struct Site {
    int row = 0;
    int offset = 0;      // In bytes.
    TapOffsets at = {};  // On the axes that are baked.
  };

  int lane_bytes = 1;
  int height = 1;  // How many blocks down the rows it computes.
  std::vector<Term> terms;
  std::vector<Row> rows;
  std::vector<Site> sites;
};

enum class Loads : std::uint8_t { by_lanes, cautious, with_tables };

// Where a row has several stores, which fill its step, their values have no stray upper bits.
LaneProgram lower(const LoopBody& body, const LoopShape& shape, int height,
                  Loads loads = Loads::by_lanes);

// Runs a program on the columns from `begin` to `end` of at least one band, given a pointer for
// each of its rows. Between two bands it adds `advances` to those pointers, where they lie.
using RowsFunction = void (*)(std::uintptr_t* rows, std::int64_t begin, std::int64_t end,
                              const std::int64_t* advances, std::int64_t bands);

}  // namespace mullion::detail
