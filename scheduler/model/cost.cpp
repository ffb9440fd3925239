#include "mullion/scheduler/model/cost.h"

#include <algorithm>
#include <cmath>

#include "mullion/core/detail/math.h"
#include "mullion/scheduler/model/strips.h"

namespace mullion::detail {
namespace {

// Setting up the loops that pass through a stream, and running out of them, in plain calls.
constexpr double calls_per_stream = 10;

// A cache does not stop helping at once when it is outgrown, so the price rises from level to
// level: from a full L1 to one that holds a third, and on until L2 holds half.
double byte_ns(double bytes, const Target& target) {
  const auto [l1, l2, l3] = target.caches;
  const Costs& costs = target.costs;
  const auto between = [&](double from, double to, double low, double high) {
    return std::lerp(low, high, std::max(0.0, (bytes - from) / (to - from)));
  };
  if (bytes < real(3 * l1)) return between(real(l1), real(3 * l1), costs.l1_byte, costs.l2_byte);
  if (bytes < real(2 * l2))
    return between(real(3 * l1), real(2 * l2), costs.l2_byte, costs.l3_byte);
  return fits_l3(bytes, target.caches) ? costs.l3_byte : costs.memory_byte;
}

struct Size {
  double elements = 1;
  double row = 1;   // The trailing axes that are whole, and the one before them.
  double line = 1;  // The fewest of those that fill some vectors: what a kernel takes for a row.
};

Size size_of(const Footprint& footprint, const Shape& tile, double least_line = 0) {
  Size size;
  bool whole = true;
  for (int axis = footprint.rank() - 1; axis >= 0; --axis) {
    const std::int64_t extent = extent_of(footprint[axis], tile);
    size.elements *= static_cast<double>(extent);
    if (whole) size.row = size.elements;
    if (size.line < least_line) size.line = size.row;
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

// Rows that fill no band share less, and are priced halfway to a band of their own.
double band_factor(const Load& load, const Shape& tile, int slide_axis) {
  if (load.band.axis < 0) return 1;
  Track rows = load.footprint[load.band.axis];
  if (rows.tile_axis == slide_axis) rows.hi = rows.lo;
  const std::int64_t height = extent_of(rows, tile);
  return real(height + round_up(height, load.band.height)) / real(2 * height);
}

// Rows that are cut with a halo start off their cache lines, and off those of their readers.
bool is_ragged(const Footprint& footprint, const Shape& tile) {
  if (footprint.rank() == 0) return false;
  const Track& row = footprint.back();
  return row.tile_axis >= 0 && row.hi > row.lo && extent_of(row, tile) < row.limit.extent();
}

bool replays(const Footprint& footprint) {
  return std::all_of(footprint.begin(), footprint.end(), [](const Track& track) {
    return track.slope * 64 == std::floor(track.slope * 64);
  });
}

// What one tile does.
struct Tally {
  double ns = 0;
  double start_ns = 0;  // What it adds to that if it has no halos to keep.
  double resident = 0;  // Bytes, like the next five.
  double streamed = 0;
  double accessed = 0;
  double stored = 0;
  double reserved = 0;
  double touched = 0;
  double stretches = 0;
  double lines = 0;
  bool fetches_ahead = false;
};

void add_load(const Load& load, const Box& window, const Shape& tile, int slide_axis,
              const Costs& costs, Tally& tally) {
  const double lanes = real(cache_line) / load.element_size;
  const auto [elements, row, line] = size_of(load.footprint, tile, 2 * lanes);
  const auto [fresh, used] = shares_of(load, tile, slide_axis);
  const double whole_lines = std::ceil(row / lanes) * lanes;
  if (load.kind == Load::Kind::compute) {
    tally.fetches_ahead |= load.fetches_ahead;
    const double rows = used * elements / row * band_factor(load, tile, slide_axis);
    tally.ns +=
        costs.call + (load.ns > 0 ? rows * (whole_lines * load.ns + costs.row + load.row_ns) : 0);
    tally.start_ns += (1 - used) * elements * load.ns;
    return;
  }
  double bytes = used * elements * load.element_size;
  if (load.kind == Load::Kind::streamed) {
    tally.streamed += bytes;
    tally.ns += calls_per_stream * costs.call;
    return;
  }
  tally.touched += bytes;
  if (!replays(load.footprint)) tally.ns += costs.record;
  if (load.kind == Load::Kind::scratch) {
    if (load.at_peak || slide_axis >= 0) {
      tally.resident += bytes;
      tally.reserved += bytes / used;
    }
    tally.accessed += bytes * load.accesses;
    // Moving a row that is kept takes one access more than computing it, and so does a ragged row.
    // Those find their lines in L1.
    tally.ns +=
        bytes * costs.l1_byte * (1 - fresh / used + (is_ragged(load.footprint, tile) ? 1 : 0));
    return;
  }
  const bool passes = load.read_once && bytes * tile_count(window, tile) < 1.01 * bytes_of(load);
  // Memory is read in whole lines, however little of them is wanted.
  if (row < elements) bytes *= std::max(1.0, lanes / row);
  if (load.at_peak) tally.resident += passes ? std::min(row, 4096.0) * load.element_size : bytes;
  tally.stored += bytes;
  tally.stretches += fresh * elements / row;
  tally.lines += used * elements / std::max(line, 1.0);
  if (!load.staged_at_edges) return;
  // Staging reads and writes each byte, and does so for the border too.
  const double staged = load.in_strips ? strip_share(row * load.element_size, bytes) : 1;
  tally.accessed += 2 * 2 * staged * bytes * edge_share(load.footprint, window, tile);
}

bool is_cached(const Tally& tally, double tiles, const Caches& caches) {
  return tally.stored * tiles <= real(caches.l2) || fits_l3(tally.stored * tiles, caches);
}

// Whether a tile finds its stored tensors in L2, or the hardware brings them there in time. That
// takes the longer rows, the further away they are.
bool arrives_unasked(const Tally& tally, double tiles, const Target& target) {
  if (tally.stored * tiles <= real(target.caches.l2)) return true;
  return is_cached(tally, tiles, target.caches)
             ? tally.stored >= target.costs.l3_stretch * tally.stretches
             : tally.stored >= target.costs.memory_stretch * tally.lines;
}

// Between calls it can only be done in bursts, and only a small tile gains by those.
bool choose_fetching(const Tally& tally, double tiles, const Target& target) {
  const Caches& caches = target.caches;
  if (arrives_unasked(tally, tiles, target) || tally.stored > static_cast<double>(caches.l2) / 2)
    return false;
  return tally.fetches_ahead || tally.stored <= static_cast<double>(caches.l1);
}

// Whether a tile finds the starts of its stretches in the cache. The hardware follows a stretch
// from memory only after some misses, however long it is. Fetching does not keep up with short
// stretches, unless a small tile continues those of the last one.
bool starts_warm(const Tally& tally, bool fetching, double tiles, int slide_axis,
                 const Target& target) {
  const Caches& caches = target.caches;
  if (!fetching) return is_cached(tally, tiles, caches) && arrives_unasked(tally, tiles, target);
  return tally.stored <= static_cast<double>(caches.l1)
             ? slide_axis < 0
             : tally.stored >= tally.stretches * 8 * cache_line;
}

}  // namespace

Price price(std::span<const Load> loads, const Box& window, const Shape& tile, int slide_axis,
            const Target& target) {
  const Costs& costs = target.costs;
  Tally tally;
  double once = 0;
  for (const Load& load : loads) {
    add_load(load, window, tile, slide_axis, costs, tally);
    if (load.kind == Load::Kind::scratch || load.kind == Load::Kind::stored) once += bytes_of(load);
  }
  const double tiles = tile_count(window, tile);
  const bool fetching = choose_fetching(tally, tiles, target);
  const bool warm = starts_warm(tally, fetching, tiles, slide_axis, target);
  const double held_ns = byte_ns(tally.resident, target);
  // Asking for a byte ahead costs as much as touching it in L1.
  const double stored_ns = (tally.resident > real(target.caches.l2) ? held_ns : costs.l2_byte) +
                           (fetching ? costs.l1_byte : 0);
  const double ns = tally.ns + tally.accessed * held_ns + tally.stored * stored_ns +
                    tally.streamed * byte_ns(tally.resident + tally.streamed, target) +
                    tally.stretches * (warm ? costs.row : costs.cold_start);
  // Scratch has room for whole halos, even if they are kept. What outgrows L2 is like a tensor that
  // each thread writes to memory and reads back.
  const double spilled = std::max(tally.reserved - real(target.caches.l2), 0.0) * target.threads;
  // Each further thread starts a slide on its own tiles, and another when it helps with the last.
  const double starts = std::max(std::min(2.0 * (target.threads - 1), tiles - 1), 0.0);
  return {ns * tiles + 2 * spilled * costs.memory_byte, tally.resident,
          tally.touched * tiles / std::max(once, 1.0), fetching, starts * tally.start_ns};
}

double least_ns(std::span<const Load> loads, const Target& target) {
  double ns = 0;
  for (const Load& load : loads) {
    if (load.kind == Load::Kind::compute) ns += load.ns * bytes_of(load) / load.element_size;
    if (load.kind == Load::Kind::stored || load.kind == Load::Kind::streamed)
      ns += target.costs.l2_byte * bytes_of(load);
  }
  return ns;
}

double recomputed_ns(const Load& stage, const Box& window, const Shape& tile, int slide_axis) {
  const double indices = shares_of(stage, tile, slide_axis).used *
                         elements_of(stage.footprint, tile) * tile_count(window, tile);
  return stage.ns * std::max(0.0, indices - bytes_of(stage) / stage.element_size);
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
