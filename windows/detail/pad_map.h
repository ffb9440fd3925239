// The index map of a pad. A border is such a pad, fused into its reader.
#pragma once

#include <cstdint>

#include "mullion/windows/access_window.h"
#include "mullion/windows/detail/index_map.h"

namespace mullion::detail {

// All lists have the shape's rank, but `interior` may be empty. Negative widths crop. Undefined
// fills like constant. An empty axis takes no other mode unless its widths are 0.
IndexMap pad_map(const Shape& shape, const Padding& pads, const PerAxis<Mode>& modes,
                 std::uint64_t fill_bits, const Index& interior = {});

// The smallest interval of [0, extent) that holds all that `span` reads through the border.
Interval through_border(Interval span, std::int64_t extent, Mode mode);

}  // namespace mullion::detail
