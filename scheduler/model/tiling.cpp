#include "mullion/scheduler/model/tiling.h"

#include <algorithm>
#include <cmath>

#include "mullion/core/detail/math.h"

namespace mullion::detail {
namespace {

// Rough prices, in nanoseconds. Only their ratios matter.
constexpr double call_ns = 20;
constexpr double record_ns = 200;  // For a stage whose calls cannot be replayed.
constexpr double row_ns = 1.5;
constexpr double stream_start_ns = 6;  // For each contiguous stretch of a stored tensor.
constexpr double wake_ns = 12000;
constexpr double l1_byte_ns = 0.003;
constexpr double l2_byte_ns = 0.009;
constexpr double l3_byte_ns = 0.02;
constexpr double memory_byte_ns = 0.06;

constexpr std::int64_t least_row = 64;  // Elements: shorter rows waste the vector unit.

double byte_ns(double bytes, const Caches& caches) {
  if (bytes <= static_cast<double>(caches.l1)) return l1_byte_ns;
  if (bytes <= 0.75 * static_cast<double>(caches.l2)) return l2_byte_ns;
  return bytes <= 0.25 * static_cast<double>(caches.l3) ? l3_byte_ns : memory_byte_ns;
}

struct Size {
  double elements = 1;
  double row = 1;  // The trailing axes that are whole, and the one before them.
};

Size size_of(const Footprint& footprint, const Shape& tile) {
  Size size;
  bool whole = true;
  for (int axis = footprint.rank() - 1; axis >= 0; --axis) {
    const std::int64_t extent = extent_of(footprint[axis], tile);
    size.elements *= static_cast<double>(extent);
    if (whole) size.row = size.elements;
    whole = whole && extent == footprint[axis].limit.extent();
  }
  size.row = std::max(size.row, 1.0);
  return size;
}

double tile_count(const Box& window, const Shape& tile) {
  double count = 1;
  for (int axis = 0; axis < tile.rank(); ++axis) {
    count *= static_cast<double>(window[axis].extent()) / static_cast<double>(tile[axis]);
  }
  return count;
}

// The part of a footprint that is new in each tile, as tiles slide along an axis.
double fresh_share(const Footprint& footprint, const Shape& tile, int slide_axis) {
  for (const Track& track : footprint) {
    if (slide_axis < 0 || track.tile_axis != slide_axis) continue;
    return std::min(1.0, std::abs(track.slope) * static_cast<double>(tile[slide_axis]) /
                             static_cast<double>(extent_of(track, tile)));
  }
  return 1;
}

// The part of all tiles in which a footprint with a halo crosses its tensor's edge.
double edge_share(const Footprint& footprint, const Box& window, const Shape& tile) {
  double inside = 1;
  for (const Track& track : footprint) {
    if (track.tile_axis < 0 || track.lo == track.hi) continue;
    const auto count = ceil_div(window[track.tile_axis].extent(), tile[track.tile_axis]);
    inside *= std::max(0.0, 1 - 2 / static_cast<double>(count));
  }
  return 1 - inside;
}

bool replays(const Footprint& footprint) {
  return std::all_of(footprint.begin(), footprint.end(), [](const Track& track) {
    return track.slope * least_row == std::floor(track.slope * least_row);
  });
}

struct Price {
  double ns = 0;
  double resident_bytes = 0;
};

Price price(const TilingRequest& request, const Shape& tile, int slide_axis, const Caches& caches) {
  double ns = 0;
  double resident = 0;
  double accessed = 0;
  for (const Load& load : request.loads) {
    const auto [elements, row] = size_of(load.footprint, tile);
    const double fresh = fresh_share(load.footprint, tile, slide_axis);
    const double bytes = elements * load.element_size;
    if (load.kind == Load::Kind::compute) {
      const double calls_row = std::min(row, 4.0 * least_row + row / 8);
      ns += call_ns + fresh * elements * (load.ns + row_ns / calls_row);
      continue;
    }
    if (!replays(load.footprint)) ns += record_ns;
    if (load.kind == Load::Kind::scratch) {
      if (load.at_peak || slide_axis >= 0) resident += bytes;
      accessed += bytes * (fresh * load.accesses + 2 * (1 - fresh));
      continue;
    }
    if (load.at_peak) resident += bytes;
    ns += fresh * (bytes * l2_byte_ns + elements / row * stream_start_ns);
    if (load.staged_at_edges) {
      accessed += 3 * bytes * edge_share(load.footprint, request.space.window, tile);
    }
  }
  ns += accessed * byte_ns(resident, caches);
  return {ns * tile_count(request.space.window, tile), resident};
}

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
      grown[axis] = tile[axis] > space.most[axis] / 3 + space.most[axis] / 16 ? space.most[axis]
                                                                              : 2 * tile[axis];
      const std::optional<double> value = score(grown);
      if (value && (!next || *value < next->first)) next = {*value, grown};
    }
    if (!next) return best;
    tile = next->second;
    if (!best.second || next->first < *best.second) best = {tile, next->first};
  }
}

// Sliding pays along the outermost axis on which a stage has a halo, unless that is the last one.
int slide_axis_of(const TilingRequest& request) {
  int axis = max_rank;
  for (const Load& load : request.loads) {
    if (load.kind != Load::Kind::compute) continue;
    for (const Track& track : load.footprint) {
      if (track.tile_axis >= 0 && track.slope > 0 && track.hi > track.lo) {
        axis = std::min(axis, track.tile_axis);
      }
    }
  }
  return axis < request.space.window.rank() - 1 ? axis : -1;
}

Tiling search(const TilingRequest& request, int slide_axis, const Machine& machine) {
  const TileSpace& space = request.space;
  const auto priced = [&](const Shape& tile) {
    return Tiling{tile, slide_axis, price(request, tile, slide_axis, machine.caches).ns};
  };
  const Price whole = price(request, space.most, slide_axis, machine.caches);
  if (whole.resident_bytes <= static_cast<double>(machine.caches.l1) && whole.ns < wake_ns) {
    return {space.most, slide_axis, whole.ns};
  }
  const auto elapsed = [&](const Shape& tile) -> std::optional<double> {
    const auto [ns, resident] = price(request, tile, slide_axis, machine.caches);
    if (resident > static_cast<double>(machine.caches.l2)) return std::nullopt;
    const double last_tile = machine.threads > 1 ? ns / tile_count(space.window, tile) : 0;
    return ns / machine.threads + last_tile;
  };
  // Even short rows can be too few for the threads or, under a whole axis, too much for the cache.
  const Shape first = first_tile(space);
  const auto [tile, time] = grow_tile(space, first, elapsed);
  if (time && tile_count(space.window, first) >= 4 * machine.threads) return priced(tile);
  const auto [small, small_time] = grow_tile(space, space.least, elapsed);
  if (time) return priced(small_time && *small_time < *time ? small : tile);
  const Tiling a = priced(first);
  const Tiling b = priced(small);
  const bool huge = price(request, first, slide_axis, machine.caches).resident_bytes >
                    8 * static_cast<double>(machine.caches.l2);
  return huge && b.ns < 4 * a.ns ? b : a;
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

Tiling choose_tiling(const TilingRequest& request, const Machine& machine) {
  const int slide_axis = request.slide.value_or(true) ? slide_axis_of(request) : -1;
  if (slide_axis < 0) return search(request, -1, machine);
  const Tiling sliding = search(request, slide_axis, machine);
  if (request.slide) return sliding;
  const Tiling recomputing = search(request, -1, machine);
  return sliding.ns < 0.9 * recomputing.ns ? sliding : recomputing;
}

std::optional<double> recomputation(const Footprint& indices, const Footprint& result,
                                    int element_size, const TileSpace& space,
                                    const Machine& machine) {
  const double once = static_cast<double>(volume(limit_of(indices)));
  const auto ratio = [&](const Shape& tile) -> std::optional<double> {
    const double bytes = size_of(result, tile).elements * element_size;
    if (bytes > 0.4 * static_cast<double>(machine.caches.l2)) return std::nullopt;
    return size_of(indices, tile).elements * tile_count(space.window, tile) / once;
  };
  if (const auto whole = ratio(space.most); whole && *whole <= 1) return whole;
  const auto first = ratio(first_tile(space));
  if (first && *first <= 1) return first;
  const auto best = grow_tile(space, first_tile(space), ratio).second;
  if (best || result.rank() <= space.window.rank()) return best;
  return grow_tile(space, space.least, ratio).second;  // The rows of a reduction are long already.
}

double traffic_ns(double bytes, const Machine& machine) {
  return bytes * byte_ns(bytes, machine.caches);
}

int threads_for(double ns, const Machine& machine) {
  return static_cast<int>(std::clamp(ns / wake_ns, 1.0, static_cast<double>(machine.threads)));
}

bool prefetch_pays(double bytes, std::int64_t tiles, const Machine& machine) {
  return bytes > static_cast<double>(machine.caches.l2) &&
         bytes / static_cast<double>(tiles) <= static_cast<double>(machine.caches.l1);
}

bool outgrows_cache(double bytes, const Machine& machine) {
  return bytes > 0.6 * static_cast<double>(machine.caches.l3);
}

}  // namespace mullion::detail
