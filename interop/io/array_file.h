// Boxes of a row-major array that lies in a file.
//
// A box is a set of runs of adjacent elements, and each run takes one call on the file. In a
// u8[1000, 2000, 3], the box [0, 10) x [5, 105) x [0, 3) is ten runs of 300 bytes. With [1, 2) on
// the last axis it would be a thousand runs of one byte, so there the gaps are read as well, into a
// buffer, and left behind.
#pragma once

#include <algorithm>
#include <cstdint>

#include "mullion/core/detail/walk.h"
#include "mullion/interop/io/input_file.h"
#include "mullion/interop/io/pending_file.h"

namespace mullion::detail {

// The most that `read_array` allocates.
inline constexpr std::int64_t array_buffer_bytes = std::int64_t{256} << 10;

// The elements of `stored` begin at the byte `start`. The view is dense, and lies inside `stored`.
void read_array(const InputFile& file, std::int64_t start, const Box& stored, const AnyView& into);
void write_array(PendingFile& file, std::int64_t start, const Box& stored, const AnyView& from);
void write_array(int descriptor, std::int64_t start, const Box& stored, const AnyView& from);

// Whole extents for the last axes, as far as cutting them would leave runs too short for a call.
Shape array_block(DType dtype, const Shape& shape);

// Reverses the bytes of each element of a dense view.
void swap_bytes(const AnyView& view);

// Cuts a box that is not empty into pieces of at most `most` elements, in row-major order. Each is
// dense in a dense view of the box.
template <class Visit>
void for_each_piece(const Box& box, std::int64_t most, const Visit& visit) {
  int axis = box.rank() - 1;
  std::int64_t inner = 1;
  for (; axis >= 0 && box[axis].extent() <= most / inner; --axis) inner *= box[axis].extent();
  if (axis < 0) return visit(box);
  Box piece = box;
  Index index = corner_of(box);
  do {
    for (int outer = 0; outer < axis; ++outer) piece[outer] = {index[outer], index[outer] + 1};
    for (std::int64_t at = box[axis].lo; at < box[axis].hi; at = piece[axis].hi) {
      piece[axis] = {at, at + std::min(most / inner, box[axis].hi - at)};
      visit(piece);
    }
  } while (next_index(index, box, axis));
}

}  // namespace mullion::detail
