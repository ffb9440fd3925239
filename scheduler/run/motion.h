// How boxes move from one tile to the next. Whatever is decided about a moving box narrows the
// range of tiles for which the same decision holds, so that one tile's work can be replayed for
// them all.
#pragma once

#include <cstdint>

#include "mullion/core/box.h"
#include "mullion/core/detail/math.h"

namespace mullion::detail {

// An interval of the current tile. For the next tile along `tile_axis` it lies `shift` further on.
struct Span {
  Interval at;
  int tile_axis = -1;
  std::int64_t shift = 0;

  Interval after(std::int64_t tiles) const {
    return {at.lo + tiles * shift, at.hi + tiles * shift};
  }
};

using MovingBox = PerAxis<Span>;

inline Box box_at(const MovingBox& moving) {
  Box box;
  for (const Span& span : moving) box.push_back(span.at);
  return box;
}

// A box of tile indices around the current tile.
class TileRange {
 public:
  TileRange() = default;
  TileRange(const Index& tile, const Box& range) : tile_(tile), range_(range) {}

  const Index& tile() const { return tile_; }
  bool holds(const Index& tile) const {
    for (int axis = tile.rank() - 1; axis >= 0; --axis) {
      if (tile[axis] < range_[axis].lo || tile[axis] >= range_[axis].hi) return false;
    }
    return true;
  }
  bool moves(const Span& span) const {
    return span.shift != 0 && range_[span.tile_axis].extent() > 1;
  }

  void pin(int tile_axis) { range_[tile_axis] = {tile_[tile_axis], tile_[tile_axis] + 1}; }
  void pin(const Span& span) {
    if (span.shift != 0) pin(span.tile_axis);
  }

  // Whether the span lies inside `limit`. If it does not, it is pinned.
  bool keep_inside(const Span& span, Interval limit) {
    if (span.at.lo < limit.lo || span.at.hi > limit.hi) {
      pin(span);
      return false;
    }
    if (!moves(span)) return true;
    const std::int64_t speed = span.shift > 0 ? span.shift : -span.shift;
    const std::int64_t down = (span.at.lo - limit.lo) / speed;
    const std::int64_t up = (limit.hi - span.at.hi) / speed;
    const std::int64_t tile = tile_[span.tile_axis];
    Interval& range = range_[span.tile_axis];
    range = {tile - std::min(tile - range.lo, span.shift > 0 ? down : up),
             tile + 1 + std::min(range.hi - 1 - tile, span.shift > 0 ? up : down)};
    return true;
  }

  // `at`, moving `times / over` as fast as `span`, which is pinned unless that is a whole number.
  Span follow(const Span& span, Interval at, std::int64_t times = 1, std::int64_t over = 1) {
    std::int64_t shift = 0;
    if (!moves(span)) return {at};
    if (__builtin_mul_overflow(span.shift, times, &shift) || (over != 1 && shift % over != 0)) {
      pin(span);
      return {at};
    }
    return {at, span.tile_axis, over == 1 ? shift : shift / over};
  }

  // Pins both, unless they move alike.
  void move_together(const Span& a, const Span& b) {
    if (a.shift == b.shift && a.tile_axis == b.tile_axis) return;
    pin(a);
    pin(b);
  }

 private:
  Index tile_;
  Box range_;
};

}  // namespace mullion::detail
