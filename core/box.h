// A box is one half-open interval per axis. It is empty if any interval is; a box of rank 0 holds
// one element. Boxes are in their tensor's coordinates, so those that cover padding reach below 0.
#pragma once

#include <algorithm>
#include <cstdint>
#include <iosfwd>

#include "mullion/core/per_axis.h"

namespace mullion {

// `for (std::int64_t i : interval)` visits its indices in order.
struct Interval {
  struct Cursor {
    std::int64_t index = 0;

    std::int64_t operator*() const { return index; }
    void operator++() { ++index; }
    bool operator!=(Cursor end) const { return index < end.index; }
  };

  std::int64_t lo = 0;
  std::int64_t hi = 0;

  std::int64_t extent() const { return hi > lo ? hi - lo : 0; }
  bool is_empty() const { return hi <= lo; }
  Cursor begin() const { return {lo}; }
  Cursor end() const { return {hi}; }
  friend bool operator==(const Interval&, const Interval&) = default;
};

struct Margin {
  std::int64_t before = 0;
  std::int64_t after = 0;

  friend bool operator==(const Margin&, const Margin&) = default;
};

using Box = PerAxis<Interval>;
using Padding = PerAxis<Margin>;

inline Interval intersect(Interval a, Interval b) {
  return {std::max(a.lo, b.lo), std::min(a.hi, b.hi)};
}
// The smallest interval around both. An empty one adds nothing.
inline Interval hull(Interval a, Interval b) {
  if (a.is_empty()) return b;
  return b.is_empty() ? a : Interval{std::min(a.lo, b.lo), std::max(a.hi, b.hi)};
}
inline bool contains(Interval outer, Interval inner) {
  return inner.is_empty() || (outer.lo <= inner.lo && inner.hi <= outer.hi);
}
inline bool is_empty(const Box& box) {
  return std::any_of(box.begin(), box.end(), [](Interval span) { return span.is_empty(); });
}

Box box_of(const Shape& shape);
Shape shape_of(const Box& box);
std::int64_t volume(const Box& box);

// These throw if the ranks differ.
Box intersect(const Box& a, const Box& b);
Box hull(const Box& a, const Box& b);
bool contains(const Box& outer, const Box& inner);
Box grow(const Box& box, const Padding& padding);

std::ostream& operator<<(std::ostream& out, Interval interval);       // [1, 12)
std::ostream& operator<<(std::ostream& out, const Box& box);          // [1, 12) x [1, 26)
std::ostream& operator<<(std::ostream& out, const Padding& padding);  // [[1, 1], [0, 6]]

}  // namespace mullion
