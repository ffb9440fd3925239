// The copies and kernel calls of one tile, kept so that other tiles only have to move pointers.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "mullion/kernels/copy/copy.h"
#include "mullion/kernels/sliding/lookahead.h"
#include "mullion/scheduler/run/motion.h"
#include "mullion/scheduler/run/plan_data.h"

namespace mullion::detail {

// Where a pointer points, and how it moves. One into scratch has no place, and stays where it is.
struct Anchor {
  int place = -1;
  Index tile_bytes;  // For one tile along each axis.
};

// The lists never grow past what `reserve` gave them, since they point into each other.
struct Recording {
  struct Stage {
    const Kernel* kernel = nullptr;  // Null if there is nothing to call.
    std::size_t copies_before = 0;   // Where its copies end, before and after the call.
    std::size_t copies_after = 0;
    Call call;
  };
  struct MovingPointer {
    void* field = nullptr;
    std::int64_t offset = 0;  // From its place's corner, in the recorded tile.
    Anchor anchor;
  };
  struct MovingInterval {
    Interval* field = nullptr;
    Span span;
  };

  // Rows of a stored tensor that the next tile will touch.
  struct Lookahead {
    const std::byte* first = nullptr;
    std::int64_t rows = 0;
    std::int64_t pitch = 0;  // In bytes, like the next.
    std::int64_t width = 0;
  };

  void reserve(const TiledStep& step);
  // Points everything at another tile of the range.
  void move_to(const Index& tile, const AnyView* places);
  // Asks the cache for one of `parts` equal parts of the lookaheads.
  void prefetch(int part, int parts) const {
    for (const auto& [first, rows, pitch, width] : lookaheads) {
      for (std::int64_t row = part; row < rows; row += parts) {
        const auto start = reinterpret_cast<std::uintptr_t>(first) + row * pitch;
        for (std::int64_t at = 0; at < width; at += cache_line) {
          __builtin_prefetch(reinterpret_cast<const void*>(start + at));
          asm volatile("");  // Otherwise GCC takes the loop for one without effect, and drops it.
        }
      }
    }
  }

  std::uint64_t stamp = 0;  // Of the bound step that it holds for, or 0.
  std::uint64_t last_used = 0;
  TileRange range;
  std::vector<Stage> stages;
  std::vector<AnyView> views;
  std::vector<Nest> copies;
  std::vector<Lookahead> lookaheads;
  // The input of a next tile that is too large for L1. Stencils fetch it into L2 as they work.
  detail::Lookahead gradual;
  const std::byte* gradual_corner = nullptr;
  std::vector<MovingPointer> pointers;
  std::vector<MovingInterval> intervals;
};

}  // namespace mullion::detail
