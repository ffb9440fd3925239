// The cells behind a Region, and the one way in which regions are made: choose cuts between which
// the answer cannot change, then ask about each cell.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "mullion/core/region.h"

namespace mullion::detail {

// What a Region keeps.
inline constexpr std::int64_t max_region_cells = 4096;
// What is looked at to make one. Two regions of 256 cells always meet within it.
inline constexpr std::int64_t max_sampled_cells = 1 << 17;

// For each axis, positions along it. The stretch between two neighbours is a slab.
using Cuts = std::vector<std::vector<std::int64_t>>;

struct Grid {
  Cuts cuts;                        // Rising, from 0 to the extent.
  std::vector<std::uint8_t> cells;  // Row-major, 1 where the region holds the cell.

  friend bool operator==(const Grid&, const Grid&) = default;
};

struct RegionAccess {
  // The cuts strictly inside an axis, rising.
  static std::span<const std::int64_t> cuts(const Region& region, int axis);
  // The box, if the region is exactly one, and not empty.
  static std::optional<Box> only_box(const Region& region);
  // A box that lies inside the shape and is not empty.
  static Region of_box(const Shape& shape, const Box& box);
  // Marks a region as a subset of the true one, unless `exact` or it holds everything.
  static Region exact_if(bool exact, Region region);

  // The cells, between `cuts`, for which `holds` is true. Cuts may come in any order, repeat, and
  // lie outside the shape. If there are too many, some are dropped and the result is not exact, so
  // `holds` must be true only of a box that belongs to the region entirely.
  static Region sample(const Shape& shape, Cuts cuts, const std::function<bool(const Box&)>& holds);

 private:
  static Region from_grid(const Shape& shape, Grid grid);
};

// The number of slabs on each axis.
Shape slab_counts(const Cuts& cuts);
// The elements of a box of cells.
Box elements_of(const Cuts& cuts, const Box& cells);

}  // namespace mullion::detail
