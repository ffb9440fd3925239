#include "mullion/scheduler/run/tile_lookahead.h"

#include <algorithm>
#include <array>

#include "mullion/core/detail/view_access.h"
#include "mullion/windows/detail/access.h"

namespace mullion::detail {
namespace {

Interval span_of(const TileGrid& grid, const Index& tile, int axis) {
  const std::int64_t lo = grid.window[axis].lo + tile[axis] * grid.tile[axis];
  return {lo, lo + std::min(grid.tile[axis], grid.window[axis].hi - lo)};
}

Box box_of_tile(const TileGrid& grid, const Index& tile) {
  Box box;
  for (int axis = 0; axis < tile.rank(); ++axis) box.push_back(span_of(grid, tile, axis));
  return box;
}

Interval touched_by(const TileGrid& grid, const Track& track, const Index& tile) {
  if (track.tile_axis < 0) return track.limit;
  return interval_of(track, span_of(grid, tile, track.tile_axis));
}

// A tile at the end of the window may be short.
double work_of(const TiledStep& step, const TileGrid& grid, const Index& tile) {
  double work = step.fetch_work;
  for (int axis = 0; axis < tile.rank(); ++axis) {
    if (tile[axis] + 1 < grid.counts[axis]) continue;
    work *= static_cast<double>(span_of(grid, tile, axis).extent()) /
            static_cast<double>(grid.tile[axis]);
  }
  return std::max(work, 1.0);
}

}  // namespace

void TileLookahead::aim(const BoundStep& bound, const Index& tile, const Index& next) {
  const TiledStep& step = std::get<TiledStep>(bound.step().work);
  const TileGrid& grid = bound.grid();
  const int fastest = grid.fastest_axis();
  areas_.clear();
  for (const auto& [place, footprint, found] : step.fetches) {
    const AnyView& view = bound.views()[place];
    std::array<Interval, max_rank> box;
    std::int64_t corner = 0;
    const Box named = found != nullptr ? touched(*found, box_of_tile(grid, next)) : Box();
    bool moves = found != nullptr;
    bool any = true;
    for (int axis = 0; axis < view.rank() && any; ++axis) {
      const Track& track = footprint[axis];
      Interval span = found != nullptr ? named[axis] : touched_by(grid, track, next);
      moves |= track.tile_axis >= 0 && tile[track.tile_axis] != next[track.tile_axis];
      if (found == nullptr && track.tile_axis == fastest)
        span = newly_covered(touched_by(grid, track, tile), span);
      box[axis] = intersect(span, view.box()[axis]);
      any = !box[axis].is_empty();
      if (any) corner += (box[axis].lo - view.box()[axis].lo) * view.strides()[axis];
    }
    if (!moves || !any) continue;
    const int element = size_of(view.dtype());
    areas_.emplace_back(ViewAccess::bytes(view) + corner * element,
                        std::span(box).first(view.rank()), view.strides().begin(), element);
  }
  lookahead_.start(areas_, work_of(step, grid, tile));
}

}  // namespace mullion::detail
