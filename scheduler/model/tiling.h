// How a group's execution window is cut into tiles, and the cost model that chooses it.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "mullion/scheduler/model/footprint.h"
#include "mullion/scheduler/model/machine.h"

namespace mullion::detail {

// The tiles that a group may have.
struct TileSpace {
  Box window;
  Shape least;  // Extents are multiples of these.
  Shape most;

  friend bool operator==(const TileSpace&, const TileSpace&) = default;
};

// Fixes the last axes at the allowed extents nearest to `extents`.
TileSpace restricted(TileSpace space, const Shape& extents);

// One part of the work of a tile.
struct Load {
  enum class Kind : std::uint8_t {
    compute,  // A stage's indices.
    scratch,  // A tensor that stays in the group.
    stored,   // A read or write of a stored tensor.
  };

  Kind kind = Kind::compute;
  Footprint footprint;
  int element_size = 1;
  double ns = 0;        // For each index.
  int accesses = 1;     // How many stages touch a scratch tensor.
  bool at_peak = true;  // In use when the most tensors are.
  bool staged_at_edges = false;
};

struct Tiling {
  Shape tile;
  int slide_axis = -1;  // Tiles follow one another along it, and keep the halos that they share.
  double ns = 0;        // For the whole window on one thread, compulsory memory traffic aside.
};

struct TilingRequest {
  TileSpace space;
  std::vector<Load> loads;
  std::optional<bool> slide;
};

Tiling choose_tiling(const TilingRequest& request, const Machine& machine);

// How many times over each index of `indices` is computed, under the tile that suits it best among
// those that fit the cache. Nothing if none fits.
std::optional<double> recomputation(const Footprint& indices, const Footprint& result,
                                    int element_size, const TileSpace& space,
                                    const Machine& machine);

// The time for one pass over a tensor of this size, from wherever such a tensor would be cached.
double traffic_ns(double bytes, const Machine& machine);
// How many threads it pays to wake for this much work.
int threads_for(double ns, const Machine& machine);
// Whether each tile of a step that touches this much should ask the cache for the next one's data.
bool prefetch_pays(double bytes, std::int64_t tiles, const Machine& machine);
// Whether a step that touches this much should write past the cache.
bool outgrows_cache(double bytes, const Machine& machine);

}  // namespace mullion::detail
