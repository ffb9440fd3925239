#include "mullion/scheduler/model/strips.h"

#include <algorithm>
#include <numeric>

namespace mullion::detail {

Box choose_interior(const Box& tile, const Box& inside, const Compute& compute, int element) {
  Box interior = tile;
  std::int64_t bytes = element;  // Of one index of the axis.
  for (int axis = tile.rank() - 1; axis >= 0; bytes *= tile[axis--].extent()) {
    const auto [lo, hi] = tile[axis];
    const Interval within = intersect(tile[axis], inside[axis]);
    if (within == tile[axis]) continue;
    if (within.is_empty() || compute.unsplit[axis]) return tile;
    const std::int64_t grain =
        std::lcm(compute.step[axis],
                 bytes >= least_interior_run / 2 ? 1 : cache_line / std::gcd(cache_line, bytes));
    interior[axis].lo += round_up(within.lo - lo, grain);
    if (within.hi < hi) {
      interior[axis].hi = lo + round_down(std::min(within.hi, hi - grain) - lo, grain);
    }
    // Rows that are not whole lines would share lines with their strips.
    const bool ragged = (hi - lo) * bytes % cache_line != 0;
    const std::int64_t run = (interior[axis].hi - interior[axis].lo) * bytes;
    if (run < (ragged ? 4 : 1) * least_interior_run) return tile;
  }
  return volume(interior) * element >= least_interior_bytes ? interior : tile;
}

}  // namespace mullion::detail
