// The arithmetic of one access, shared by the graph and by the functions that need no graph.
// Errors name the axis; the caller adds the tensor.
#pragma once

#include "mullion/core/detail/text.h"
#include "mullion/windows/detail/node.h"

namespace mullion::detail {

// Fills in the defaults of a read or, given as a Read, of a write window. `indices` is the box of
// the domain that it will be used on; everything that those touch is checked to fit 63 bits. The
// fill is left 0, and every axis keeps its mode.
Access resolve_access(const Read& read, const Shape& tensor, const Box& indices);

// A list for the last axes, with `fallback` in front up to `rank` entries. Throws if it is longer.
template <class T>
PerAxis<T> for_last_axes(const PerAxis<T>& list, int rank, const T& fallback, const char* what) {
  if (list.rank() > rank) {
    fail(ErrorCode::invalid_argument, what, " lists ", list.rank(), " axes, but there are only ",
         rank);
  }
  PerAxis<T> result = PerAxis<T>::filled(rank - list.rank(), fallback);
  for (const T& value : list) result.push_back(value);
  return result;
}

// Throws unless what a window function gives for a part lies within what it gives for the whole.
void expect_nested(const Node& node, const Access& read, const Box& part, const Box& whole);

// One positive step for each axis.
Index resolve_step(const Index& step, int rank);
// Throws if that overflows.
Box round_outwards(const Box& box, const Index& step);

// Narrows `indices` to those whose window stays inside [lo, hi). False if none does.
bool keep_inside(Box& indices, const Axis& axis, Wide lo, Wide hi);

// The elements of the largest box that one of a node's windows covers, if it leaves its tensor. A
// run stages that, so a tiny tensor under a vast window can take vast memory and time.
double largest_border(const Node& node, std::span<const TensorInfo> tensors);

// How far a box reaches outside a shape.
Padding reach_outside(const Box& box, const Shape& shape);

}  // namespace mullion::detail
