// The order in which a sweep visits boxes of several time steps. It touches no memory.
//
// A *level* is one step of the body's plan in one time step. An index of one level depends on those
// of earlier levels that lie within `skew` of it. So each level's box lies that much further back
// than the one before, and finds all that it reads both computed and not yet overwritten. Nothing
// is computed twice. Here is one axis, with three levels and a skew of 1:
//
//   level 2   s s a b b b c c c s s | s s d e e e f f f s s
//   level 1   s a a a b b b c c c s | s d d d e e e f f f s
//   level 0   a a a a b b b c c c c | d d d d e e e f f f f
//
// The blocks a, b, c run in that order, each through all its levels. They make up a *stretch*,
// which draws back from its ends so that it needs nothing of its neighbours. Another thread can
// thus take d, e, f. The *seams* s are filled in afterwards. On a periodic axis, as here, the two
// ends make one more.
//
// With several axes, a *task* is one stretch or seam of each. Those with no seam run first, then
// those with one, and so on. Tasks of one such *phase* are independent.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "mullion/core/box.h"

namespace mullion::detail {

// Its parts are numbered: first the stretches, and then the seams.
struct SkewedAxis {
  std::int64_t extent = 1;
  std::int64_t grain = 1;  // Every cut is at a multiple of it.
  std::int64_t skew = 0;
  std::int64_t block = 1;
  int stretches = 1;
  bool periodic = false;
  // For one rank's share of an axis, which starts at `origin`. It draws back from an open end, and
  // leaves that seam to the caller.
  std::int64_t origin = 0;
  bool open_before = false;
  bool open_after = false;

  // If not, every box spans it.
  bool is_cut() const { return stretches > 1 || block < extent || is_open(); }
  bool is_open() const { return open_before || open_after; }
  bool has_end_seam() const { return skew > 0 && periodic && is_cut(); }
  int seams() const { return (skew > 0 ? stretches - 1 : 0) + (has_end_seam() ? 1 : 0); }
  Interval stretch(int part) const;
  // Whether each stretch is long enough to keep its seams apart.
  bool allows(int levels) const;

  std::int64_t blocks(int part, int levels) const;
  // Either may be empty. Only the seam at the ends has a second.
  // They count from the origin.
  std::array<Interval, 2> intervals(int part, std::int64_t index, int level) const;
};

using SkewedAxes = PerAxis<SkewedAxis>;

// For each phase, its tasks: a part for each axis.
std::vector<std::vector<Index>> phases_of(const SkewedAxes& axes);

// Calls `visit(level, box)` for each box of a task, in order. Blocks follow each other along the
// axis `front`, so that each finds in the cache what it needs of the one before.
template <class Visit>
void for_each_box(const SkewedAxes& axes, int front, const Index& task, int levels,
                  const Visit& visit) {
  const int rank = axes.rank();
  Index block = Index::filled(rank, 0);
  Box box = Box::filled(rank, {});
  const auto visit_from = [&](const auto& self, int axis, int level) -> void {
    if (axis == rank) return visit(level, static_cast<const Box&>(box));
    for (const Interval span :
         axes[axis].intervals(static_cast<int>(task[axis]), block[axis], level)) {
      box[axis] = {span.lo + axes[axis].origin, span.hi + axes[axis].origin};
      if (!span.is_empty()) self(self, axis + 1, level);
    }
  };
  const auto advance = [&](int axis) {
    if (++block[axis] < axes[axis].blocks(static_cast<int>(task[axis]), levels)) return true;
    block[axis] = 0;
    return false;
  };
  for (bool more = true; more;) {
    for (int level = 0; level < levels; ++level) visit_from(visit_from, 0, level);
    more = advance(front);
    for (int axis = rank - 1; !more && axis >= 0; --axis) more = axis != front && advance(axis);
  }
}

}  // namespace mullion::detail
