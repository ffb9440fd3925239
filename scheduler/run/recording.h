// The copies and kernel calls of one tile, kept so that other tiles only have to move pointers.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "mullion/kernels/services.h"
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
  // How many of the copies and of the calls are done when it ends.
  struct Stage {
    std::size_t copies = 0;
    std::size_t calls = 0;
  };
  struct KernelCall {
    std::size_t copies_before = 0;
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

  void reserve(const TiledStep& step);
  void clear();
  // Points everything at another tile of the range.
  void move_to(const Index& tile, const AnyView* places);

  std::uint64_t stamp = 0;  // Of the bound step that it holds for, or 0.
  bool streams = false;     // Whether its tiles write past the cache.
  std::uint64_t last_used = 0;
  TileRange range;
  std::vector<Stage> stages;
  std::vector<KernelCall> calls;
  std::vector<AnyView> views;
  std::vector<Nest> copies;
  std::vector<MovingPointer> pointers;
  std::vector<MovingInterval> intervals;
};

}  // namespace mullion::detail
