#include "mullion/core/detail/grid.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "mullion/core/detail/walk.h"

namespace mullion::detail {
namespace {

void put_in_order(std::vector<std::int64_t>& cuts, std::int64_t extent) {
  std::erase_if(cuts, [&](std::int64_t cut) { return cut <= 0 || cut >= extent; });
  cuts.insert(cuts.end(), {0, extent});
  std::sort(cuts.begin(), cuts.end());
  cuts.erase(std::unique(cuts.begin(), cuts.end()), cuts.end());
}

// Keeps the widest third of the slabs, which hold the most elements, and merges those between.
void keep_widest_slabs(std::vector<std::int64_t>& cuts) {
  std::vector<std::size_t> slabs(cuts.size() - 1);
  std::iota(slabs.begin(), slabs.end(), 0);
  std::stable_sort(slabs.begin(), slabs.end(), [&](std::size_t a, std::size_t b) {
    return cuts[a + 1] - cuts[a] > cuts[b + 1] - cuts[b];
  });
  slabs.resize((slabs.size() - 1) / 3);
  std::vector<std::int64_t> kept;
  for (std::size_t slab : slabs) kept.insert(kept.end(), {cuts[slab], cuts[slab + 1]});
  put_in_order(kept, cuts.back());
  cuts = std::move(kept);
}

// Drops cuts until there are at most `cap` cells. True if there were no more to begin with.
bool limit_cells(Cuts& cuts, std::int64_t cap) {
  for (bool untouched = true;; untouched = false) {
    double cells = 1;
    for (const auto& axis : cuts) cells *= static_cast<double>(axis.size() - 1);
    if (cells <= static_cast<double>(cap)) return untouched;
    keep_widest_slabs(*std::max_element(cuts.begin(), cuts.end(), [](const auto& a, const auto& b) {
      return a.size() < b.size();
    }));
  }
}

// Removes the cuts of one axis that have equal slabs on both sides.
void merge_equal_slabs(Grid& grid, int axis) {
  std::vector<std::int64_t>& cuts = grid.cuts[axis];
  const std::size_t slabs = cuts.size() - 1;
  if (slabs == 1) return;
  std::size_t inner = 1;
  for (std::size_t a = axis + 1; a < grid.cuts.size(); ++a) inner *= grid.cuts[a].size() - 1;
  std::vector<bool> kept(slabs);
  kept[0] = true;
  std::uint8_t* const cells = grid.cells.data();
  for (std::size_t at = 0, slab = 0; at < grid.cells.size(); at += inner, ++slab) {
    if (slab == slabs) slab = 0;
    if (!kept[slab]) kept[slab] = !std::equal(cells + at - inner, cells + at, cells + at);
  }
  std::size_t count = 0;
  for (std::size_t at = 0; at < grid.cells.size(); ++at) {
    if (kept[at / inner % slabs]) cells[count++] = cells[at];
  }
  grid.cells.resize(count);
  count = 0;
  for (std::size_t slab = 0; slab <= slabs; ++slab) {
    if (slab == slabs || kept[slab]) cuts[count++] = cuts[slab];
  }
  cuts.resize(count);
}

Grid sampled_grid(Cuts cuts, const std::function<bool(const Box&)>& holds) {
  Grid grid{std::move(cuts), {}};
  const Shape counts = slab_counts(grid.cuts);
  grid.cells.reserve(volume(counts));
  for_each_index(box_of(counts), [&](const Index& cell) {
    grid.cells.push_back(holds(elements_of(grid.cuts, box_at(cell))));
  });
  for (int axis = 0; axis < counts.rank(); ++axis) merge_equal_slabs(grid, axis);
  return grid;
}

}  // namespace

Shape slab_counts(const Cuts& cuts) {
  Shape counts;
  for (const auto& axis : cuts) counts.push_back(std::ssize(axis) - 1);
  return counts;
}

Box elements_of(const Cuts& cuts, const Box& cells) {
  Box box = cells;
  for (int axis = 0; axis < box.rank(); ++axis) {
    box[axis] = {cuts[axis][cells[axis].lo], cuts[axis][cells[axis].hi]};
  }
  return box;
}

std::span<const std::int64_t> RegionAccess::cuts(const Region& region, int axis) {
  if (!region.grid_) return {};
  const std::vector<std::int64_t>& cuts = region.grid_->cuts[axis];
  return {cuts.data() + 1, cuts.size() - 2};
}

std::optional<Box> RegionAccess::only_box(const Region& region) {
  if (region.is_empty()) return std::nullopt;
  if (region.all_) return box_of(region.shape_);
  const auto& [cuts, cells] = *region.grid_;
  if (std::count(cells.begin(), cells.end(), 1) != 1) return std::nullopt;
  const std::int64_t position = std::find(cells.begin(), cells.end(), 1) - cells.begin();
  return elements_of(cuts, box_at(index_at(position, slab_counts(cuts))));
}

Region RegionAccess::of_box(const Shape& shape, const Box& box) {
  Grid grid{Cuts(shape.rank()), {}};
  Index cell;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    std::vector<std::int64_t>& cuts = grid.cuts[axis];
    cuts = {0, box[axis].lo, box[axis].hi, shape[axis]};
    cuts.erase(std::unique(cuts.begin(), cuts.end()), cuts.end());
    cell.push_back(box[axis].lo > 0 ? 1 : 0);
  }
  const Shape counts = slab_counts(grid.cuts);
  grid.cells.resize(volume(counts));
  grid.cells[position_of(cell, counts)] = 1;
  return from_grid(shape, std::move(grid));
}

Region RegionAccess::exact_if(bool exact, Region region) {
  region.exact_ = region.all_ || (region.exact_ && exact);
  return region;
}

Region RegionAccess::from_grid(const Shape& shape, Grid grid) {
  if (grid.cells.size() == 1) return grid.cells[0] != 0 ? Region::all(shape) : Region::none(shape);
  Region region = Region::none(shape);
  grid.cells.shrink_to_fit();
  region.grid_ = std::make_shared<const Grid>(std::move(grid));
  return region;
}

Region RegionAccess::sample(const Shape& shape, Cuts cuts,
                            const std::function<bool(const Box&)>& holds) {
  if (volume(shape) == 0) return Region::all(shape);
  for (int axis = 0; axis < shape.rank(); ++axis) put_in_order(cuts[axis], shape[axis]);
  const bool exact = limit_cells(cuts, max_sampled_cells);
  const Region fine = from_grid(shape, sampled_grid(std::move(cuts), holds));
  if (!fine.grid_ || std::ssize(fine.grid_->cells) <= max_region_cells) {
    return exact_if(exact, fine);
  }
  Cuts fewer = fine.grid_->cuts;
  limit_cells(fewer, max_region_cells);
  const auto covered = [&](const Box& box) { return fine.covers(box); };
  return exact_if(false, from_grid(shape, sampled_grid(std::move(fewer), covered)));
}

}  // namespace mullion::detail
