// NumPy's broadcasting: last axes are paired, and an extent of 1 stretches.
#pragma once

#include <span>

#include "mullion/windows/access_window.h"
#include "mullion/windows/graph.h"

namespace mullion::detail {

// These throw, naming the two that disagree and the axis.
Shape broadcast_shape(const Shape& a, const Shape& b);
Shape broadcast_shape(std::span<const Value> inputs);

// How a kernel over `domain` reads an input that is broadcast to it.
Read broadcast_read(const Shape& input, const Shape& domain);

}  // namespace mullion::detail
