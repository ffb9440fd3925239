// Visiting the elements of a box in row-major order, for code that is not on a hot path.
#pragma once

#include <cstddef>
#include <cstdint>

#include "mullion/core/detail/view_access.h"

namespace mullion::detail {

inline Index corner_of(const Box& box) {
  Index corner;
  for (Interval span : box) corner.push_back(span.lo);
  return corner;
}

// The box of one element.
inline Box box_at(const Index& index) {
  Box box;
  for (std::int64_t at : index) box.push_back({at, at + 1});
  return box;
}

// Steps `index` over the first `axes` axes of the box. False once it has been everywhere.
inline bool next_index(Index& index, const Box& box, int axes) {
  for (int axis = axes - 1; axis >= 0; --axis) {
    if (++index[axis] < box[axis].hi) return true;
    index[axis] = box[axis].lo;
  }
  return false;
}

template <class Visit>
void for_each_index(const Box& box, Visit&& visit) {
  if (is_empty(box)) return;
  Index index = corner_of(box);
  do {
    visit(static_cast<const Index&>(index));
  } while (next_index(index, box, box.rank()));
}

// Visits the first element of each row. A box of rank 0 is one row.
template <class Visit>
void for_each_row(const Box& box, Visit&& visit) {
  if (is_empty(box)) return;
  Index index = corner_of(box);
  do {
    visit(static_cast<const Index&>(index));
  } while (next_index(index, box, box.rank() - 1));
}

// The row-major position of an index in a shape, and the reverse.
inline std::int64_t position_of(const Index& index, const Shape& shape) {
  std::int64_t position = 0;
  for (int axis = 0; axis < shape.rank(); ++axis) position = position * shape[axis] + index[axis];
  return position;
}
inline Index index_at(std::int64_t position, const Shape& shape) {
  Index index = shape;
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    index[axis] = position % shape[axis];
    position /= shape[axis];
  }
  return index;
}

// Not checked.
inline std::byte* address(const AnyView& view, const Index& index) {
  std::int64_t offset = 0;
  for (int axis = 0; axis < index.rank(); ++axis) {
    offset += (index[axis] - view.box()[axis].lo) * view.strides()[axis];
  }
  return ViewAccess::bytes(view) + offset * size_of(view.dtype());
}

}  // namespace mullion::detail
