// A kernel cannot read a stored tensor where it lies if its window leaves that tensor. Rather than
// stage a whole tile for that, the kernel is called once for the tile's interior, in place,
// and once for each strip around it.
#pragma once

#include <cstdint>

#include "mullion/windows/detail/node.h"

namespace mullion::detail {

// The least that an interior is worth calls of its own: in bytes of one run, and in all.
inline constexpr std::int64_t least_interior_run = 8 * cache_line;
inline constexpr std::int64_t least_interior_bytes = 8 << 10;

// Not if its calls must come in order, or its rows be aligned.
inline bool takes_strips(const Compute& compute) {
  return !compute.kernel.options.serial && compute.kernel.options.alignment == 0;
}

// The part of `inside` to run in place, cut so that strips and interior write whole cache lines.
// It is all of `tile` if strips would not pay. `element` is the size of what an index writes.
// The cuts are at multiples of the kernel's steps, and on no axis that it wants unsplit.
Box choose_interior(const Box& tile, const Box& inside, const Compute& compute, int element);

// Visits boxes that cover `tile` once: `interior`, which lies within it, and then up to two strips
// for each axis. The strips of outer axes span the inner ones.
template <class Visit>
void for_each_part(const Box& tile, const Box& interior, const Visit& visit) {
  visit(interior);
  Box strip = interior;
  for (int axis = tile.rank() - 1; axis >= 0; --axis) {
    for (const Interval side :
         {Interval{tile[axis].lo, interior[axis].lo}, Interval{interior[axis].hi, tile[axis].hi}}) {
      strip[axis] = side;
      if (!side.is_empty()) visit(strip);
    }
    strip[axis] = tile[axis];
  }
}

}  // namespace mullion::detail
