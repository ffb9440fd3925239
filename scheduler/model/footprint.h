// A footprint bounds the box that any tile of a group can ask of a tensor, for every tile size at
// once. The planner sizes scratch and prices tiles with it; a run works out the exact boxes.
//
// For example, a kernel whose index i reads the elements 2i - 1 to 2i + 1 gives its input a track
// with the slope 2 and the offsets [-1, 1]. A tile of 16 indices then asks for 2 * 15 + 3 = 33
// elements. If a stencil of three taps computes that input, the stencil's own input has the offsets
// [-2, 2], and 35 elements. Two readers with different slopes have no line in common, so all that
// they read counts for every tile.
#pragma once

#include <cstdint>
#include <optional>

#include "mullion/windows/detail/node.h"

namespace mullion::detail {

inline double real(std::int64_t value) { return static_cast<double>(value); }

// On one axis, the indices slope * t + [lo, hi] for each t that the tile has on `tile_axis`, and
// never any outside `limit`. With no tile axis, all of `limit`.
struct Track {
  int tile_axis = -1;
  double slope = 0;
  double lo = 0;
  double hi = 0;
  Interval limit;
  // A window function gives no bound but the limit. Such a track only estimates the extent, which
  // may also grow along a second axis of the tile, as a rotation's does. Where it lies is unknown.
  bool estimated = false;
  int cross_axis = -1;
  double cross_slope = 0;

  friend bool operator==(const Track&, const Track&) = default;
};

using Footprint = PerAxis<Track>;

const Run& longest_run(const MapAxis& axis);

// The tile itself, in a group with this execution window.
Footprint tile_footprint(const Box& window);
bool is_estimated(const Footprint& footprint);
Box limit_of(const Footprint& footprint);
void widen(std::optional<Footprint>& footprint, const Footprint& other);

std::int64_t extent_of(const Track& track, const Shape& tile);
// About what the track covers while the tile covers `tile` on its axis.
Interval interval_of(const Track& track, Interval tile);
Shape extents_of(const Footprint& footprint, const Shape& tile);

// What an access touches for these indices, overread included.
Footprint touched(const Access& access, const Footprint& indices);

// The indices at which a node must run to give `need` of an output. `window` is the node's.
Footprint indices_for(const Node& node, int output, const Footprint& need, const Box& window);

// The elements of an input that a node depends on at these indices. `demand` is the input's.
std::optional<Footprint> need_of(const Node& node, int input, const Footprint& indices,
                                 const Shape& shape, const Box& demand);

}  // namespace mullion::detail
