// Transposition. The source has a line of contiguous elements for each *row*, and the target has
// one for each *column*. A nest's innermost loop counts the rows, and its next the columns.
#pragma once

#include <cstddef>
#include <cstdint>

#include "mullion/core/detail/math.h"
#include "mullion/kernels/copy/copy.h"

namespace mullion::detail {

template <class Byte>
struct ByteLines {
  Byte* base;
  std::int64_t stride;
  const std::int64_t* offsets =
      nullptr;  // Of lines that are not evenly spaced. The stride is then 0.

  Byte* operator[](std::int64_t i) const {
    return base + (offsets == nullptr ? i * stride : offsets[i]);
  }
  ByteLines moved(std::int64_t lines, std::int64_t bytes) const {
    return {base + (lines * stride + bytes), stride,
            offsets == nullptr ? nullptr : offsets + lines};
  }
};

// All the rows of a plane, and some of its columns.
struct Patch {
  ByteLines<std::byte> to;
  ByteLines<const std::byte> from;
  std::int64_t rows;
  std::int64_t columns;
  std::int64_t width;
  bool streaming = false;
  bool in_step = false;           // All target lines are equally far from a cache line's start.
  std::int64_t next_from = 0;     // How far away the source of the patch that follows lies.
  Nest::Loop planes = {1, 0, 0};  // Channel loops also run this loop around the patch.
};

// A stage has a slot for each target line of a patch: a cache line that waits, and then a strip.
// That leaves room for the loops for 3, 5, 6 and 7 bytes to spill.
inline constexpr std::int64_t stage_bytes = 66 << 10;
constexpr std::int64_t strip_height(std::int64_t width) {
  if (width > 8) return 8;
  return (width & (width - 1)) == 0 ? cache_line / width : width == 3 ? 32 : 16;
}
constexpr std::int64_t slot_pitch(std::int64_t width) {
  return cache_line + round_up(strip_height(width) * width, cache_line);
}
constexpr std::int64_t stage_capacity(std::int64_t width) {
  return stage_bytes / slot_pitch(width);
}

using PatchLoop = void (*)(const Patch& patch);

// Whether a side's lines touch, and are enough to fill a cache line of each line on the other side.
inline bool packs_source(std::int64_t width, const Nest::Loop& rows, const Nest::Loop& columns) {
  return rows.from == columns.count * width && rows.count * width >= cache_line;
}
inline bool packs_target(std::int64_t width, const Nest::Loop& rows, const Nest::Loop& columns) {
  return columns.to == rows.count * width && columns.count * width >= cache_line;
}

// Each is null if it has no loop for such a plane that beats moving rows.
PatchLoop channel_loop(std::int64_t width, const Nest::Loop& rows, const Nest::Loop& columns);
PatchLoop strip_loop(std::int64_t width, const Nest::Loop& rows, const Nest::Loop& columns);

inline bool has_patch_loop(std::int64_t width, const Nest::Loop& rows, const Nest::Loop& columns) {
  return channel_loop(width, rows, columns) != nullptr ||
         strip_loop(width, rows, columns) != nullptr;
}

// Runs a whole nest that has a patch loop.
void run_transposition(const Nest& nest, std::byte* to, const std::byte* from);

}  // namespace mullion::detail
