// A block of any rank as a nest of loops, innermost first. Axes that are contiguous in both views
// merge into one loop, so that a row of [H, W, 3] is one run of 3 W elements.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "mullion/core/detail/lookahead.h"
#include "mullion/core/detail/math.h"

namespace mullion::detail {

// One block of work for a pass. Strides count elements.
struct PassCall {
  std::span<const Interval> box;  // Of the output.
  const std::byte* in;            // Where the window of the box's corner starts.
  const std::int64_t* in_strides;
  std::byte* out;
  const std::int64_t* out_strides;
  std::byte* scratch;
  Lookahead* lookahead = nullptr;
  bool stream = false;  // If so, the columns are whole cache lines.
};

// How often a loop runs, and how many elements each turn advances in each view.
struct Loop {
  std::int64_t count;
  std::int64_t in;
  std::int64_t out;
};

// A few rows of one plane, which are computed column by column.
struct Band {
  const PassCall& call;
  const Loop& columns;
  const Loop& rows;        // All of the block's.
  std::int64_t first_row;  // Among those.
  std::int64_t height;
  const void* in;
  void* out;
};

inline constexpr std::int64_t max_band_rows = 31;

// A taller band shares more loads, but goes to more places in memory at once. That matters for rows
// so long that they are unlikely to be in the cache.
inline constexpr std::int64_t tall_band_rows = (max_band_rows + 1) / 2;
inline constexpr std::int64_t short_band_rows = 8;
inline constexpr std::int64_t long_row_bytes = 24 * cache_line;

struct BandOptions {
  std::int64_t short_rows = short_band_rows;
  bool planes_share = false;  // Their input. A band then goes through all while that is in L1.
};

class TileLoops {
 public:
  // One step of the block is `steps` elements of the input. `row_axis`, unless it is -1, becomes
  // the rows and merges with no other axis.
  [[gnu::always_inline]] TileLoops(const PassCall& call, const Index& steps, int row_axis)
      : depth_(row_axis < 0 ? 1 : 2) {
    loops_[0] = {1, 1, 1};
    loops_[1] = {1, 0, 0};
    loops_[2] = {1, 0, 0};
    int last = 0;
    for (int axis = static_cast<int>(call.box.size()) - 1; axis >= 0; --axis) {
      const std::int64_t count = call.box[axis].hi - call.box[axis].lo;
      if (count == 1 && axis != row_axis) continue;
      const Loop loop{count, call.in_strides[axis] * steps[axis], call.out_strides[axis]};
      Loop& inner = loops_[last];
      if (axis == row_axis) {
        loops_[1] = loop;
      } else if (inner.count == 1 && loop.out == 1) {
        inner = loop;
      } else if (loop.in == inner.in * inner.count && loop.out == inner.out * inner.count) {
        inner.count *= count;
      } else {
        last = depth_++;
        loops_[last] = loop;
      }
    }
  }

  const Loop& columns() const { return loops_[0]; }  // Contiguous in the output.
  const Loop& rows() const { return loops_[1]; }
  const Loop& planes() const { return loops_[2]; }

  bool writes_whole_lines(const PassCall& call, int element) const {
    std::uintptr_t edges = reinterpret_cast<std::uintptr_t>(call.out) | columns().count * element;
    for (int level = 1; level < depth_; ++level) edges |= loops_[level].out * element;
    return edges % cache_line == 0;
  }

  // Calls visit(in, out) for each turn of the loops outside the planes.
  template <class T, class Visit>
  [[gnu::always_inline]] void for_each_stack(const PassCall& call, Visit visit) const {
    const auto* in = reinterpret_cast<const T*>(call.in);
    auto* out = reinterpret_cast<T*>(call.out);
    std::array<std::int64_t, max_loops> turns;
    for (int level = 3; level < depth_; ++level) turns[level] = loops_[level].count;
    for (int level = 0; level < depth_;) {
      visit(in, out);
      for (level = 3; level < depth_; ++level) {
        const Loop& loop = loops_[level];
        const bool wraps = --turns[level] == 0;
        const std::int64_t steps = wraps ? 1 - loop.count : 1;
        in += steps * loop.in;
        out += steps * loop.out;
        if (!wraps) break;
        turns[level] = loop.count;
      }
    }
  }

  template <class T, class Visit>
  void for_each_band(const PassCall& call, Visit visit, BandOptions options = {}) const {
    const std::int64_t row_bytes = columns().count * std::int64_t{sizeof(T)};
    const std::int64_t depth =
        options.planes_share && row_bytes <= 16 * cache_line ? planes().count : 1;
    const bool is_long = row_bytes > (call.stream || depth > 1 ? 8 * cache_line : long_row_bytes);
    const std::int64_t height = is_long ? options.short_rows : tall_band_rows;
    for_each_stack<T>(call, [&](const T* in, T* out) {
      for (std::int64_t top = 0; top < planes().count; top += depth) {
        for (std::int64_t y = 0, some = 0; y < rows().count; y += some) {
          some = rows().count - y < 2 * height ? rows().count - y : height;
          for (std::int64_t z = top; z < top + depth; ++z) {
            visit(Band{call, columns(), rows(), y, some, in + z * planes().in + y * rows().in,
                       out + z * planes().out + y * rows().out});
          }
        }
      }
    });
  }

 private:
  static constexpr int max_loops = max_rank + 1;

  std::array<Loop, max_loops> loops_;
  int depth_;
};

}  // namespace mullion::detail
