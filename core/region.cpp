#include "mullion/core/region.h"

#include <algorithm>
#include <ostream>

#include "mullion/core/detail/grid.h"
#include "mullion/core/detail/text.h"
#include "mullion/core/detail/walk.h"

namespace mullion {
namespace {

using detail::RegionAccess;

bool all_cells_set(const std::vector<std::uint8_t>& cells, const Shape& counts, const Box& box) {
  Index cell = detail::corner_of(box);
  do {
    if (cells[detail::position_of(cell, counts)] == 0) return false;
  } while (detail::next_index(cell, box, box.rank()));
  return true;
}

// Grows a box of set cells from its corner as far as it goes, last axis first.
Box largest_box_from(const std::vector<std::uint8_t>& cells, const Shape& counts,
                     const Index& corner) {
  Box box = detail::box_at(corner);
  for (int axis = box.rank() - 1; axis >= 0; --axis) {
    for (Box next = box; box[axis].hi < counts[axis]; ++box[axis].hi) {
      next[axis] = {box[axis].hi, box[axis].hi + 1};
      if (!all_cells_set(cells, counts, next)) break;
    }
  }
  return box;
}

void require_one_shape(const Region& a, const Region& b) {
  if (a.shape() == b.shape()) return;
  detail::fail(ErrorCode::invalid_argument, "regions of the shapes ", a.shape(), " and ", b.shape(),
               " cannot be combined");
}

detail::Cuts cuts_of_both(const Region& a, const Region& b) {
  detail::Cuts cuts(a.shape().rank());
  for (int axis = 0; axis < a.shape().rank(); ++axis) {
    for (const Region* region : {&a, &b}) {
      const auto own = RegionAccess::cuts(*region, axis);
      cuts[axis].insert(cuts[axis].end(), own.begin(), own.end());
    }
  }
  return cuts;
}

}  // namespace

Region Region::all(const Shape& shape) {
  Region region = none(shape);
  region.all_ = true;
  return region;
}

Region Region::none(const Shape& shape) {
  Region region;
  region.shape_ = shape;
  region.all_ = mullion::volume(shape) == 0;
  return region;
}

Region Region::of(const Shape& shape, const Box& box) {
  const Box inside = intersect(box, box_of(shape));
  if (mullion::is_empty(inside)) return none(shape);
  if (inside == box_of(shape)) return all(shape);
  return RegionAccess::of_box(shape, inside);
}

bool Region::is_empty() const { return !grid_ && (!all_ || mullion::volume(shape_) == 0); }

bool Region::contains(const Index& index) const {
  for (int axis = 0; axis < std::min(index.rank(), shape_.rank()); ++axis) {
    if (index[axis] >= shape_[axis]) return false;
  }
  return covers(detail::box_at(index));
}

bool Region::covers(const Box& box) const {
  if (!mullion::contains(box_of(shape_), box)) return false;
  if (all_ || mullion::is_empty(box)) return true;
  if (!grid_) return false;
  Box cells = box;
  for (int axis = 0; axis < box.rank(); ++axis) {
    const std::vector<std::int64_t>& cuts = grid_->cuts[axis];
    cells[axis] = {std::upper_bound(cuts.begin(), cuts.end(), box[axis].lo) - cuts.begin() - 1,
                   std::lower_bound(cuts.begin(), cuts.end(), box[axis].hi) - cuts.begin()};
  }
  return all_cells_set(grid_->cells, detail::slab_counts(grid_->cuts), cells);
}

std::int64_t Region::volume() const {
  std::int64_t total = 0;
  for (const Box& box : boxes()) total += mullion::volume(box);
  return total;
}

std::vector<Box> Region::boxes() const {
  if (is_empty()) return {};
  if (all_) return {box_of(shape_)};
  const Shape counts = detail::slab_counts(grid_->cuts);
  std::vector<std::uint8_t> left = grid_->cells;
  std::vector<Box> result;
  detail::for_each_index(box_of(counts), [&](const Index& corner) {
    if (left[detail::position_of(corner, counts)] == 0) return;
    const Box cells = largest_box_from(left, counts, corner);
    detail::for_each_index(cells,
                           [&](const Index& cell) { left[detail::position_of(cell, counts)] = 0; });
    result.push_back(detail::elements_of(grid_->cuts, cells));
  });
  return result;
}

Region Region::complement() const {
  Region result = all_ ? none(shape_) : all(shape_);
  if (grid_) {
    detail::Grid flipped = *grid_;
    for (std::uint8_t& cell : flipped.cells) cell ^= 1;
    result.grid_ = std::make_shared<const detail::Grid>(std::move(flipped));
    result.all_ = false;
  }
  result.exact_ = exact_;
  return result;
}

Region operator&(const Region& a, const Region& b) {
  require_one_shape(a, b);
  const bool exact = a.is_exact() && b.is_exact();
  if (b.is_all() || a.is_empty() || a == b) return RegionAccess::exact_if(exact, a);
  if (a.is_all() || b.is_empty()) return RegionAccess::exact_if(exact, b);
  const auto in_both = [&](const Box& cell) { return a.covers(cell) && b.covers(cell); };
  return RegionAccess::exact_if(exact,
                                RegionAccess::sample(a.shape(), cuts_of_both(a, b), in_both));
}

Region operator|(const Region& a, const Region& b) {
  require_one_shape(a, b);
  const bool exact = a.is_exact() && b.is_exact();
  if (a.is_all() || b.is_empty()) return RegionAccess::exact_if(exact, a);
  if (b.is_all() || a.is_empty()) return RegionAccess::exact_if(exact, b);
  const auto in_either = [&](const Box& cell) { return a.covers(cell) || b.covers(cell); };
  return RegionAccess::exact_if(exact,
                                RegionAccess::sample(a.shape(), cuts_of_both(a, b), in_either));
}

bool operator==(const Region& a, const Region& b) {
  if (a.shape_ != b.shape_ || a.all_ != b.all_) return false;
  return a.grid_ == b.grid_ || (a.grid_ && b.grid_ && *a.grid_ == *b.grid_);
}

std::ostream& operator<<(std::ostream& out, const Region& region) {
  if (region.is_all()) return out << "all";
  std::string words = region.is_empty() ? "none" : "";
  for (const Box& box : region.boxes()) words += detail::text(words.empty() ? "" : " + ", box);
  return out << words + (region.is_exact() ? "" : " (not exact)");
}

}  // namespace mullion
