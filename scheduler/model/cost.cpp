#include "mullion/scheduler/model/cost.h"

#include <algorithm>
#include <cmath>

#include "mullion/core/detail/math.h"
#include "mullion/scheduler/model/strips.h"

namespace mullion::detail {
namespace {

// Rough prices, in nanoseconds. Only their ratios matter.
constexpr double record_ns = 300;  // For a stage whose calls cannot be replayed.
constexpr double row_ns = 3;
// For each contiguous stretch of a stored tensor that is near or asked for ahead.
constexpr double warm_start_ns = 4;
constexpr double fetch_byte_ns = 0.005;  // For asking.
constexpr double l2_crowding = 0.6;      // How much dearer L2 gets as it fills.

// What moving a kept row and staging a cold one cost, in accesses by a kernel.
constexpr double kept_accesses = 1.5;
constexpr double staged_accesses = 4;
constexpr double unbanded_cost = 0.6;  // What a row costs more if it is in no band.
constexpr double lanes = 16;  // A row takes as long as the next multiple of this many elements.

// A cache does not stop helping at once when it is outgrown.
double byte_ns(double bytes, const Target& target) {
  const Caches& caches = target.caches;
  const Costs& costs = target.costs;
  const double past_l1 = bytes / static_cast<double>(caches.l1) - 1;
  if (past_l1 < 2) return std::lerp(costs.l1_byte, costs.l2_byte, std::max(past_l1 / 2, 0.0));
  const double past_l2 = bytes / static_cast<double>(caches.l2) - 0.6;
  if (past_l2 < 0) return costs.l2_byte * (1 + l2_crowding * (past_l2 + 0.5));
  if (past_l2 < 1) return std::lerp(costs.l2_byte * (1 + l2_crowding / 2), costs.l3_byte, past_l2);
  return bytes <= 0.25 * static_cast<double>(caches.l3) ? costs.l3_byte : costs.memory_byte;
}

struct Size {
  double elements = 1;
  double row = 1;   // The trailing axes that are whole, and the one before them.
  double line = 1;  // The fewest of those that fill some vectors: what a kernel takes for a row.
};

Size size_of(const Footprint& footprint, const Shape& tile) {
  Size size;
  bool whole = true;
  for (int axis = footprint.rank() - 1; axis >= 0; --axis) {
    const std::int64_t extent = extent_of(footprint[axis], tile);
    size.elements *= static_cast<double>(extent);
    if (whole) size.row = size.elements;
    if (size.line < 2 * lanes) size.line = size.row;
    whole = whole && extent == footprint[axis].limit.extent();
  }
  size.row = std::max(size.row, 1.0);
  return size;
}

// As tiles slide along an axis: the parts of a footprint that are new in each tile, and in use.
struct Shares {
  double fresh = 1;
  double used = 1;
};

Shares shares_of(const Load& load, const Shape& tile, int slide_axis) {
  for (int axis = 0; slide_axis >= 0 && axis < load.footprint.rank(); ++axis) {
    const Track& track = load.footprint[axis];
    if (track.tile_axis != slide_axis) continue;
    const auto extent = static_cast<double>(extent_of(track, tile));
    const double fresh = std::abs(track.slope) * static_cast<double>(tile[slide_axis]);
    const auto halo = static_cast<double>(axis < load.halo.rank() ? load.halo[axis] : 0);
    return {std::min(1.0, fresh / extent), std::min(1.0, (fresh + halo) / extent)};
  }
  return {};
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

// The part of a tile at an edge that is staged, with an allowance for the strips' slower calls.
double strip_share(double row_bytes, double bytes) {
  constexpr double strip_bytes = 2 * cache_line;
  const bool pays = row_bytes >= least_interior_run + strip_bytes && bytes >= least_interior_bytes;
  return pays ? 2 * strip_bytes / row_bytes : 1;
}

double unbanded_share(const Load& load, const Shape& tile, int slide_axis) {
  if (load.band.axis < 0) return 0;
  Track rows = load.footprint[load.band.axis];
  if (rows.tile_axis == slide_axis) rows.hi = rows.lo;
  const std::int64_t height = extent_of(rows, tile);
  return static_cast<double>(height % load.band.height) / static_cast<double>(height);
}

bool replays(const Footprint& footprint) {
  return std::all_of(footprint.begin(), footprint.end(), [](const Track& track) {
    return track.slope * 64 == std::floor(track.slope * 64);
  });
}

// What one tile does.
struct Tally {
  double ns = 0;
  double resident = 0;  // Bytes, like the next two.
  double accessed = 0;
  double stored = 0;
  double stretches = 0;
  double lines = 0;
  bool fetches_ahead = false;
};

void add_load(const Load& load, const Box& window, const Shape& tile, int slide_axis,
              const Costs& costs, Tally& tally) {
  const auto [elements, row, line] = size_of(load.footprint, tile);
  const auto [fresh, used] = shares_of(load, tile, slide_axis);
  const double bytes = used * elements * load.element_size;
  if (load.kind == Load::Kind::compute) {
    tally.fetches_ahead |= load.fetches_ahead;
    const double rows =
        fresh * elements / row * (1 + unbanded_cost * unbanded_share(load, tile, slide_axis));
    tally.ns += costs.call + rows * (std::ceil(row / lanes) * lanes * load.ns + row_ns);
    return;
  }
  if (!replays(load.footprint)) tally.ns += record_ns;
  if (load.kind == Load::Kind::scratch) {
    if (load.at_peak || slide_axis >= 0) tally.resident += bytes;
    tally.accessed += bytes * (load.accesses - (1 - kept_accesses) * (1 - fresh / used));
    return;
  }
  const bool passes = load.read_once && bytes * tile_count(window, tile) < 1.01 * bytes_of(load);
  if (load.at_peak) tally.resident += passes ? std::min(row, 4096.0) * load.element_size : bytes;
  tally.ns += bytes * costs.l2_byte;
  tally.stored += bytes;
  tally.stretches += fresh * elements / row;
  tally.lines += used * elements / std::max(line, 1.0);
  if (!load.staged_at_edges) return;
  const double staged = load.in_strips ? strip_share(row * load.element_size, bytes) : 1;
  tally.accessed += staged_accesses * staged * bytes * edge_share(load.footprint, window, tile);
}

bool is_cached(const Tally& tally, double tiles, const Caches& caches) {
  return tally.stored * tiles <=
         std::max(static_cast<double>(caches.l2), 0.4 * static_cast<double>(caches.l3));
}

// Whether a tile finds its stored tensors in L2, or the hardware brings them there in time. That
// takes the longer rows, the further away they are.
bool arrives_unasked(const Tally& tally, double tiles, const Caches& caches) {
  if (tally.stored * tiles <= static_cast<double>(caches.l2)) return true;
  if (is_cached(tally, tiles, caches)) return tally.stored >= 2048 * tally.stretches;
  return tally.stored >= 8192 * tally.lines;
}

// Between calls it can only be done in bursts, and only a small tile gains by those.
bool choose_fetching(const Tally& tally, double tiles, const Caches& caches) {
  if (arrives_unasked(tally, tiles, caches) || tally.stored > static_cast<double>(caches.l2) / 2)
    return false;
  return tally.fetches_ahead || tally.stored <= static_cast<double>(caches.l1);
}

// Whether a tile finds the starts of its stretches in the cache. The hardware follows a stretch
// from memory only after some misses, however long it is. Fetching does not keep up with short
// stretches, unless a small tile continues those of the last one.
bool starts_warm(const Tally& tally, bool fetching, double tiles, int slide_axis,
                 const Caches& caches) {
  if (!fetching) return is_cached(tally, tiles, caches) && arrives_unasked(tally, tiles, caches);
  return tally.stored <= static_cast<double>(caches.l1)
             ? slide_axis < 0
             : tally.stored >= tally.stretches * 8 * cache_line;
}

}  // namespace

Price price(std::span<const Load> loads, const Box& window, const Shape& tile, int slide_axis,
            const Target& target) {
  Tally tally;
  for (const Load& load : loads) add_load(load, window, tile, slide_axis, target.costs, tally);
  const double tiles = tile_count(window, tile);
  const bool fetching = choose_fetching(tally, tiles, target.caches);
  const bool warm = starts_warm(tally, fetching, tiles, slide_axis, target.caches);
  const double ns = tally.ns + tally.accessed * byte_ns(tally.resident, target) +
                    tally.stretches * (warm ? warm_start_ns : target.costs.cold_start) +
                    (fetching ? tally.stored * fetch_byte_ns : 0);
  return {ns * tiles, tally.resident, fetching};
}

double tile_count(const Box& window, const Shape& tile) {
  double count = 1;
  for (int axis = 0; axis < tile.rank(); ++axis) {
    count *= static_cast<double>(window[axis].extent()) / static_cast<double>(tile[axis]);
  }
  return count;
}

double elements_of(const Footprint& footprint, const Shape& tile) {
  return size_of(footprint, tile).elements;
}

double bytes_of(const Load& load) {
  double bytes = load.element_size;
  for (const Track& track : load.footprint) bytes *= static_cast<double>(track.limit.extent());
  return bytes;
}

double traffic_ns(double bytes, const Target& target) { return bytes * byte_ns(bytes, target); }

int threads_for(double ns, const Target& target) {
  return static_cast<int>(
      std::clamp(ns / target.costs.wake, 1.0, static_cast<double>(target.threads)));
}

}  // namespace mullion::detail
