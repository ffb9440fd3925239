// Window discovery: finding out by experiment what an opaque kernel reads.
#pragma once

#include <cstddef>
#include <optional>

#include "mullion/windows/access_window.h"
#include "mullion/windows/graph.h"

namespace mullion {

// Probes the kernel that computes `result`, taking the window that it declares for this input as an
// upper bound. Gives the smallest window, with one entry for each axis of the input, that holds all
// that was seen to affect any of its outputs; or nothing, if no element did. Throws
// Error(kernel_fault) if it is seen to read beyond its bounds.
//
// The kernel is called on a few small tiles of made-up values, infinities and the extremes of
// integer types among them. So a read that only other values or places bring about is missed.
std::optional<AccessWindow> discover_window(const Value& result, std::size_t input = 0);

}  // namespace mullion
