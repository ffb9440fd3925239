// The cost model: rough times for tiles, memory traffic and threads, from the machine's cache
// sizes.
#pragma once

#include <cstdint>
#include <span>

#include "mullion/scheduler/model/footprint.h"
#include "mullion/scheduler/model/machine.h"

namespace mullion::detail {

// Work that takes less than this is not worth another thread.
inline constexpr double wake_ns = 12000;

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
  bool fetches_ahead = false;  // A stage that fetches the next tile's input as it works.
  bool rolls = false;          // As in KernelHints.
  bool read_once = false;  // Where it lies, so that no more than a row needs to stay in the cache.

  friend bool operator==(const Load&, const Load&) = default;
};

// When a tile asks the cache for what the next one will touch.
enum class Fetching : std::uint8_t {
  never,
  between_stages,  // If none of them can do it. Only a small tile gains by such bursts.
  within_stages,
};

struct Price {
  double ns = 0;  // For the whole window on one thread, compulsory memory traffic aside.
  double resident_bytes = 0;
  Fetching fetching = Fetching::never;
};

Price price(std::span<const Load> loads, const Box& window, const Shape& tile, int slide_axis,
            const Machine& machine);

double tile_count(const Box& window, const Shape& tile);
double elements_of(const Footprint& footprint, const Shape& tile);
// Of all tiles together, each element counted once.
double bytes_of(const Load& load);

// The time for one pass over a tensor of this size, from wherever such a tensor would be cached.
double traffic_ns(double bytes, const Machine& machine);
// How many threads it pays to wake for this much work.
int threads_for(double ns, const Machine& machine);

}  // namespace mullion::detail
