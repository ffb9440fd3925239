// The cost model: rough times for tiles, memory traffic and threads, from the machine's cache
// sizes.
#pragma once

#include <cstdint>
#include <span>

#include "mullion/scheduler/model/footprint.h"
#include "mullion/scheduler/model/machine.h"

namespace mullion::detail {

// One part of the work of a tile.
struct Load {
  enum class Kind : std::uint8_t {
    compute,  // A stage's indices.
    scratch,  // A tensor that stays in the group.
    stored,   // A read or write of a stored tensor.
  };

  Kind kind = Kind::compute;
  Footprint footprint;
  Index halo = {};  // For each axis of a tensor, how far its readers' own windows overlap.
  int element_size = 1;
  double ns = 0;        // For each index.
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
  bool fetches_ahead = false;  // Each tile asks the cache for what the next one will touch.
};

Price price(std::span<const Load> loads, const Box& window, const Shape& tile, int slide_axis,
            const Target& target);

double tile_count(const Box& window, const Shape& tile);
double elements_of(const Footprint& footprint, const Shape& tile);
// Of all tiles together, each element counted once.
double bytes_of(const Load& load);

// The time for one pass over a tensor of this size, from wherever such a tensor would be cached.
double traffic_ns(double bytes, const Target& target);
// How many threads it pays to wake for this much work.
int threads_for(double ns, const Target& target);

}  // namespace mullion::detail
