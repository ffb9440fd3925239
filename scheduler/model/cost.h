// The cost model: what a group costs under a tile, from the caches and costs of a Target.
//
// A group is a list of loads, each with a footprint that says how it grows with the tile. A tile
// pays for its calls, rows and indices; for each byte of scratch that it touches, at the price of
// the cache that holds all that the tile keeps in use; and for each contiguous stretch of a stored
// tensor that it starts. A halo is paid for in every tile, unless sliding keeps it.
//
// So small tiles lose by calls, halos and short stretches, and large ones by a slower cache.
#pragma once

#include <cstdint>
#include <span>

#include "mullion/scheduler/model/footprint.h"
#include "mullion/scheduler/model/machine.h"

namespace mullion::detail {

// One part of the work of a tile.
struct Load {
  enum class Kind : std::uint8_t {
    compute,   // A stage's indices.
    scratch,   // A tensor that stays in the group.
    stored,    // A read or write of a stored tensor.
    streamed,  // A read that passes through the cache, such as that of weights.
  };

  Kind kind = Kind::compute;
  Footprint footprint;
  Index halo = {};  // For each axis, what a tile that slides along it shares with the last one.
  int element_size = 1;
  double ns = 0;        // For each index.
  double row_ns = 0;    // For each row, as in Compute.
  int accesses = 1;     // How many stages touch a scratch tensor.
  bool at_peak = true;  // In use when the most tensors are.
  bool staged_at_edges = false;
  bool in_strips = false;      // If so, only strips of a large tile are staged.
  bool fetches_ahead = false;  // A stage that is known to fetch for the next tile as it works.
  Compute::Band band = {};
  bool read_once = false;  // Where it lies, so that no more than a row needs to stay in the cache.

  friend bool operator==(const Load&, const Load&) = default;
};

struct Price {
  double ns = 0;  // For the whole window on one thread, compulsory memory traffic aside.
  double resident_bytes = 0;
  double repeats = 1;          // How many times over the tiles together touch each byte.
  bool fetches_ahead = false;  // Each tile asks the cache for what the next one will touch.
  double restart_ns = 0;  // Besides `ns`: for the halos with which further threads start to slide.
};

Price price(std::span<const Load> loads, const Box& window, const Shape& tile, int slide_axis,
            const Target& target);

// What no tile can save: each index computed once, and each stored byte touched once.
double least_ns(std::span<const Load> loads, const Target& target);
// The part of a price which a stage pays for computing indices more than once.
double recomputed_ns(const Load& stage, const Box& window, const Shape& tile, int slide_axis);

double tile_count(const Box& window, const Shape& tile);
double elements_of(const Footprint& footprint, const Shape& tile);
// Of all tiles together, each element counted once.
double bytes_of(const Load& load);

// The time for one pass over a tensor of this size, from wherever such a tensor would be cached.
double traffic_ns(double bytes, const Target& target);
// How many threads it pays to wake for this much work.
int threads_for(double ns, const Target& target);

}  // namespace mullion::detail
