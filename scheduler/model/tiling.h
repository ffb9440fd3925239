// How a group's execution window is cut into tiles, and the search for the cheapest way.
#pragma once

#include <cstdint>
#include <list>
#include <optional>
#include <vector>

#include "mullion/scheduler/model/cost.h"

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

struct Tiling {
  Shape tile;
  int slide_axis = -1;  // Tiles follow one another along it, and keep the halos that they share.
  double ns = 0;        // For the whole window on one thread, compulsory memory traffic aside.
  bool fetches_ahead = false;
};

struct TilingRequest {
  TileSpace space;
  std::vector<Load> loads;
  std::optional<bool> slide;

  friend bool operator==(const TilingRequest&, const TilingRequest&) = default;
};

Tiling choose_tiling(const TilingRequest& request, const Target& target);

// Large graphs repeat themselves, and a search costs more than the rest of a group's planning.
class RecentTilings {
 public:
  // The target is the same in every call.
  const Tiling& find(const TilingRequest& request, const Target& target);

 private:
  std::list<std::pair<TilingRequest, Tiling>> recent_;
};

// How many times over each index of `indices` is computed, under the tile that suits it best among
// those that fit the cache. Nothing if none fits.
std::optional<double> recomputation(Footprint indices, const Footprint& result, int element_size,
                                    const TileSpace& space, const Target& target);

}  // namespace mullion::detail
