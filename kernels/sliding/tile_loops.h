// A tile of any rank as a nest of loops, innermost first. Axes that are contiguous in both views
// merge into one loop, so that a row of [H, W, 3] is one run of 3 W elements.
#pragma once

#include <array>
#include <cstdint>

#include "mullion/windows/kernel.h"

namespace mullion::detail {

// How often a loop runs, and how many elements each turn advances in the input and in the output.
struct Loop {
  std::int64_t count;
  std::int64_t in;
  std::int64_t out;
};

class TileLoops {
 public:
  // One step of the tile is `steps` elements of the input. `row_axis`, unless it is -1, becomes the
  // rows and merges with no other axis.
  TileLoops(const Call& call, const Index& steps, int row_axis) : depth_(row_axis < 0 ? 1 : 2) {
    loops_[0] = {1, 1, 1};
    loops_[1] = loops_[2] = {1, 0, 0};
    const Index& in = call.inputs[0].strides();
    const Index& out = call.outputs[0].strides();
    int last = 0;
    for (int axis = call.tile.rank() - 1; axis >= 0; --axis) {
      const std::int64_t count = call.tile[axis].hi - call.tile[axis].lo;
      if (count == 1 && axis != row_axis) continue;
      const Loop loop{count, in[axis] * steps[axis], out[axis]};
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

  // Calls visit(in, out) for each turn of all but the `inner` innermost loops.
  template <class T, class Visit>
  void for_each(int inner, const Call& call, Visit visit) const {
    const T* in = static_cast<const T*>(call.inputs[0].data());
    T* out = static_cast<T*>(const_cast<void*>(call.outputs[0].data()));
    std::array<std::int64_t, max_loops> turns{};
    for (;;) {
      visit(in, out);
      int level = inner;
      for (; level < depth_ && ++turns[level] == loops_[level].count; ++level) {
        in -= loops_[level].in * (turns[level] - 1);
        out -= loops_[level].out * (turns[level] - 1);
        turns[level] = 0;
      }
      if (level >= depth_) return;
      in += loops_[level].in;
      out += loops_[level].out;
    }
  }

 private:
  static constexpr int max_loops = max_rank + 1;

  std::array<Loop, max_loops> loops_;
  int depth_;
};

}  // namespace mullion::detail
