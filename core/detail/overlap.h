// Whether strided views share memory. Regions of one image, and its channels, do not.
#pragma once

#include <cstdint>

#include "mullion/core/view.h"

namespace mullion::detail {

// The bytes from a view's lowest element to its highest, counted from its corner. Empty if it is.
inline Interval byte_span(const AnyView& view) {
  if (is_empty(view.box())) return {};
  const int size = size_of(view.dtype());
  Interval span{0, size};
  for (int axis = 0; axis < view.rank(); ++axis) {
    const std::int64_t reach = (view.box()[axis].extent() - 1) * view.strides()[axis] * size;
    (reach < 0 ? span.lo : span.hi) += reach;
  }
  return span;
}

// Exact, but for strides so tangled that a short search cannot tell, which count as overlapping.
bool overlap(const AnyView& a, const AnyView& b);

// False only if each axis steps over all that the axes with smaller strides cover.
bool may_overlap_itself(const AnyView& view);

}  // namespace mullion::detail
