// A *frame* is a bundle that fills long rows of the target with one constant and a *picture*: a
// member whose small elements lie apart, as in an interior pad. Written in place, its members would
// each pass over the same lines, a few bytes at a time.
//
// So a few rows at a time are put together in a buffer in the first-level cache, and copied out as
// whole cache lines. The constant is written to the buffer once, and stays there. The picture is a
// pattern, which writes the constant again between its elements.
#pragma once

#include <cstdint>
#include <span>

#include "mullion/kernels/copy/bundle.h"

namespace mullion::detail {

inline constexpr std::int64_t longest_frame_row = 32 << 10;  // In bytes.

// Of members that write every byte of their rows: false unless they are a frame.
bool compile_frame(std::span<const Member> members, Pattern& pattern);

void run_frame(const Bundle& bundle, const Box& box, bool streaming);

}  // namespace mullion::detail
