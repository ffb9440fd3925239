// There are too many tiles to price them all, so the search is greedy. From a small tile it doubles
// one extent at a time, always the one that gives the lowest price, for as long as the tile's data
// fits L2. It goes on even when the price rises, and keeps the cheapest tile that it has seen.
//
// For example, in a window of 1024 by 1024 it starts at 1 by 64, prices 1 by 128 and 2 by 64, and
// goes on from the cheaper. Long rows are an optimum of their own, so it starts again from
// 1 by 1024. If a stage has a halo of rows, all this is done twice: with the halo kept by sliding,
// and with it recomputed.
#include "mullion/scheduler/model/tiling.h"

#include <algorithm>
#include <cmath>

#include "mullion/core/detail/math.h"

namespace mullion::detail {
namespace {

constexpr std::int64_t least_row = 64;   // Elements: shorter rows waste the vector unit.
constexpr std::int64_t most_row = 4096;  // Longer ones gain little.

// The smallest tile worth pricing: rows as long as a few vectors, if the space allows.
Shape first_tile(const TileSpace& space) {
  Shape tile = space.least;
  std::int64_t row = 1;
  for (int axis = tile.rank() - 1; axis >= 0 && row < least_row; --axis) {
    const std::int64_t wanted = row == 1 ? least_row : 2 * least_row / 4;
    tile[axis] = std::min(round_up(wanted, tile[axis]), space.most[axis]);
    row *= tile[axis];
  }
  return tile;
}

// Doubles one extent at a time, always the one that `score` likes best, until `score` gives nothing
// for any. Returns the tile with the lowest score on the way.
template <class Score>
std::pair<Shape, std::optional<double>> grow_tile(const TileSpace& space, Shape tile,
                                                  const Score& score) {
  std::pair best(tile, score(tile));
  for (;;) {
    std::optional<std::pair<double, Shape>> next;
    for (int axis = tile.rank() - 1; axis >= 0; --axis) {
      if (tile[axis] == space.most[axis]) continue;
      Shape grown = tile;
      // Two very uneven tiles cost as much as two whole ones.
      const std::int64_t most = space.most[axis];
      grown[axis] = tile[axis] > most / 4 + most / 32 ? most : 2 * tile[axis];
      const std::optional<double> value = score(grown);
      if (value && (!next || *value < next->first)) next = {*value, grown};
    }
    if (!next) return best;
    tile = next->second;
    if (!best.second || next->first < *best.second) best = {tile, next->first};
  }
}

bool has_halo(const Track& track) {
  return track.tile_axis >= 0 && track.slope > 0 && track.hi > track.lo;
}

// Sliding pays along the outermost axis on which a stage has a halo, unless that is the last one.
int slide_axis_of(const TilingRequest& request) {
  int axis = max_rank;
  for (const Load& load : request.loads) {
    if (is_estimated(load.footprint)) return -1;
    if (load.kind != Load::Kind::compute) continue;
    for (const Track& track : load.footprint) {
      if (has_halo(track)) axis = std::min(axis, track.tile_axis);
    }
  }
  return axis < request.space.window.rank() - 1 ? axis : -1;
}

// The tile with whole rows, as far as the space allows.
Shape with_whole_rows(const TileSpace& space, Shape tile) {
  std::int64_t row = 1;
  for (int axis = tile.rank() - 1; axis >= 0 && row < least_row; --axis) {
    row *= tile[axis] = std::min(space.most[axis], round_up(most_row, space.least[axis]));
  }
  return tile;
}

Tiling search(const TilingRequest& request, int slide_axis, const Target& target) {
  const TileSpace& space = request.space;
  const auto price_of = [&](const Shape& tile) {
    return price(request.loads, space.window, tile, slide_axis, target);
  };
  const auto l2 = static_cast<double>(target.caches.l2);
  const Price whole = price_of(space.most);
  if (whole.resident_bytes <= static_cast<double>(target.caches.l1) &&
      whole.ns < target.costs.wake) {
    return {space.most, slide_axis, whole.ns};
  }
  double most_resident = l2;
  const auto elapsed = [&](const Shape& tile) -> std::optional<double> {
    const Price found = price_of(tile);
    if (found.resident_bytes > most_resident) return std::nullopt;
    // Threads wait for the last tile. With many tiles each, that is left out, so that a larger
    // tensor does not get larger tiles.
    const double enough = 16.0 * target.threads;
    const double last_tile =
        target.threads > 1 ? found.ns / std::min(tile_count(space.window, tile), enough) : 0;
    return found.ns / target.threads + last_tile;
  };
  const Shape first = first_tile(space);
  std::pair<Shape, std::optional<double>> best(first, std::nullopt);
  const auto try_from = [&](const Shape& start) {
    const auto found = grow_tile(space, start, elapsed);
    if (found.second && (!best.second || *found.second < *best.second)) best = found;
  };
  const auto try_starts = [&] {
    // Small tiles and long rows are two separate optima.
    try_from(first);
    if (const Shape rows = with_whole_rows(space, first); rows != first) try_from(rows);
    // Even short rows can be too few for the threads or, under a whole axis, too much for the
    // cache.
    if (!best.second || tile_count(space.window, first) < 4 * target.threads) try_from(space.least);
  };
  try_starts();
  // Where halos leave no room in L2 for a tile that is mostly fresh, a slower cache may be cheaper.
  // Four times the halo gives a tile as wide as the halo is.
  if (!best.second || price_of(best.first).repeats > 2) {
    most_resident = std::max(static_cast<double>(target.caches.l3) / 4,
                             4 * price_of(space.least).resident_bytes);
    // So much scratch must clearly pay.
    if (best.second) *best.second *= 0.8;
    try_starts();
  }
  const Price chosen = price_of(best.first);
  return {best.first, slide_axis, chosen.ns + chosen.restart_ns, chosen.fetches_ahead};
}

}  // namespace

TileSpace restricted(TileSpace space, const Shape& extents) {
  for (int back = 1; back <= std::min(space.window.rank(), extents.rank()); ++back) {
    const int axis = space.window.rank() - back;
    const std::int64_t wanted = std::min(extents[extents.rank() - back], space.most[axis]);
    space.least[axis] = space.most[axis] = round_up(wanted, space.least[axis]);
  }
  return space;
}

Tiling choose_tiling(const TilingRequest& request, const Target& target) {
  const int slide_axis = request.slide.value_or(true) ? slide_axis_of(request) : -1;
  if (slide_axis < 0) return search(request, -1, target);
  const Tiling sliding = search(request, slide_axis, target);
  if (request.slide) return sliding;
  const Tiling recomputing = search(request, -1, target);
  // One tile has nothing to keep, and the first of a slide is never replayed.
  const bool moves = tile_count(request.space.window, sliding.tile) > 1;
  return moves && sliding.ns < recomputing.ns ? sliding : recomputing;
}

const Tiling& RecentTilings::find(const TilingRequest& request, const Target& target) {
  const auto known = std::find_if(recent_.begin(), recent_.end(),
                                  [&](const auto& entry) { return entry.first == request; });
  if (known != recent_.end()) {
    recent_.splice(recent_.begin(), recent_, known);
  } else {
    if (recent_.size() == 32) recent_.pop_back();
    recent_.emplace_front(request, choose_tiling(request, target));
  }
  return recent_.front().second;
}

std::optional<double> recomputation(Footprint indices, const Footprint& result, int element_size,
                                    const TileSpace& space, const Target& target) {
  // The outermost halo can be kept by sliding.
  const auto slides = std::find_if(indices.begin(), indices.end(), has_halo);
  if (slides != indices.end() && slides->tile_axis < space.window.rank() - 1)
    slides->hi = slides->lo;
  const double once = static_cast<double>(volume(limit_of(indices)));
  const auto ratio = [&](const Shape& tile) -> std::optional<double> {
    const double bytes = elements_of(result, tile) * element_size;
    if (bytes > 0.4 * static_cast<double>(target.caches.l2)) return std::nullopt;
    return elements_of(indices, tile) * tile_count(space.window, tile) / once;
  };
  if (const auto whole = ratio(space.most); whole && *whole <= 1) return whole;
  const auto first = ratio(first_tile(space));
  if (first && *first <= 1) return first;
  const auto best = grow_tile(space, first_tile(space), ratio).second;
  if (best || result.rank() <= space.window.rank()) return best;
  return grow_tile(space, space.least, ratio).second;  // The rows of a reduction are long already.
}

}  // namespace mullion::detail
