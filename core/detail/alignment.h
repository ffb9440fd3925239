// How rows are aligned, in tensors and in the views that a kernel is given.
#pragma once

#include <algorithm>
#include <cstdint>

namespace mullion::detail {

// The first element is at a multiple of `bytes`, and so is each step along `axis` and the axes
// before it. The axes after it make up a row, and are packed.
struct Alignment {
  std::int64_t bytes = 0;  // 0 asks for nothing.
  int axis = -2;

  // The first axis of a row in a tensor of this rank: 0 if all of it is one row.
  int row_start(int rank) const {
    return std::clamp((axis < 0 ? axis + rank : axis) + 1, 0, std::max(rank - 1, 0));
  }
  // Whether it names an axis of such a tensor that can count rows.
  bool fits(int rank) const { return axis >= -rank && axis < rank - 1 && axis != -1; }
};

}  // namespace mullion::detail
