// Whether strided views share memory. Regions of one image, and its channels, do not.
#pragma once

#include <cstdint>

#include "mullion/core/view.h"

namespace mullion::detail {

// The bytes from a view's lowest element to its highest, counted from its corner. Empty if it is.
Interval byte_span(const AnyView& view);

// Exact, but for strides so tangled that a short search cannot tell, which count as overlapping.
bool overlap(const AnyView& a, const AnyView& b);

// False only if each axis steps over all that the axes with smaller strides cover.
bool may_overlap_itself(const AnyView& view);

}  // namespace mullion::detail
