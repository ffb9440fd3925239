// A movement op is an index map: it says where each element of its output comes from.
//
// A map is a short list of products that do not overlap and together cover its domain. A product
// holds a list of runs for each axis of the domain, and its pieces are all the ways to choose one
// run per axis. So a map's size depends on neither extents nor pad widths.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "mullion/core/box.h"

namespace mullion::detail {

// For r in [0, repeats) and i in [0, count), domain index `at + r * period + i` adds
// `from + r * drift + i * step` to its source axis. count and repeats are at least 1, and where
// repeats is more, period >= count.
struct Run {
  std::int64_t at = 0;
  std::int64_t count = 1;
  std::int64_t from = 0;
  std::int64_t step = 1;
  std::int64_t repeats = 1;
  std::int64_t period = 0;
  std::int64_t drift = 0;

  Interval span() const { return {at, at + (repeats - 1) * period + count}; }
  friend bool operator==(const Run&, const Run&) = default;
};

struct MapAxis {
  // Several axes may add to one source axis, as in a frame. -1 moves none: a fill or a broadcast.
  int source_axis = -1;
  // At least one, sorted by `at`. No two share an index, but those that repeat may interleave.
  std::vector<Run> runs;

  friend bool operator==(const MapAxis&, const MapAxis&) = default;
};

struct Product {
  static constexpr int fill = -1;

  int source = fill;            // Which of the op's inputs.
  std::uint64_t fill_bits = 0;  // The element's bytes, in the low end.
  Index origin;                 // Of the source's rank. The runs add to it.
  std::vector<MapAxis> axes;    // Of the domain's rank.
};

struct IndexMap {
  // The output's shape or, for a reshape, another shape of its volume: element k of the domain, in
  // row-major order, is element k of the output. A reshape's domain is a refinement of both its
  // input's and its output's shapes wherever one exists within max_rank.
  Shape domain;
  std::vector<Product> products;  // None if the domain is empty.
};

// A product that is one affine function over a box: domain index i reads, on source axis a,
// origin[a] + the sum of (i[d] - box[d].lo) * axes[d].step over the d whose source_axis is a.
struct Piece {
  struct Axis {
    int source_axis = -1;
    std::int64_t step = 0;
  };

  int source = Product::fill;
  Index origin;
  PerAxis<Axis> axes;
  Box box;     // What was asked for.
  Box extent;  // The largest box around `box` over which the same runs hold.
};

IndexMap identity_map(const Shape& shape);

// The piece that holds all of `box`, which is not empty, if one does. Allocates nothing.
std::optional<Piece> single_piece(const IndexMap& map, const Box& box);

// The piece made of each axis's longest run that moves, inside `window`. Its extent is that of the
// whole runs.
std::optional<Piece> main_piece(const Product& product, const Box& window);

// The box of its source that a product reads for `box` of the domain, or nothing if the product
// has no element there. Tight, O(runs), and allocates nothing. A fill's box has rank 0.
std::optional<Box> source_box(const Product& product, const Box& box);

// How many elements of `box` the product covers.
std::int64_t covered(const Product& product, const Box& box);

// The same map without the elements of `box`, so that it no longer covers its domain. `box` is
// exactly one piece of products[product], with no repeats; other products keep their places, and
// the product that is left may have no runs on an axis, or be followed by new ones at the end.
// A domain of rank 0 is left with no product.
void remove_piece(IndexMap& map, int product, const Box& box);

// A box of shape `to` around the elements that `box` of shape `from` holds, where both shapes have
// one volume. Axes that the reshape leaves alone map exactly.
Box reshape_box(const Box& box, const Shape& from, const Shape& to);

}  // namespace mullion::detail
