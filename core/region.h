// A Region is a set of a tensor's elements: the coarsest list of cuts per axis, with one bit per
// cell. That form is canonical, so equal sets compare equal. Past a cap on cells a region keeps a
// subset of its elements and stops being exact, which is safe for validity.
#pragma once

#include <cstdint>
#include <iosfwd>
#include <memory>
#include <vector>

#include "mullion/core/box.h"

namespace mullion {

namespace detail {
struct Grid;
struct RegionAccess;
}  // namespace detail

class Region {
 public:
  Region() = default;
  static Region all(const Shape& shape);
  static Region none(const Shape& shape);
  // The part of `box` that lies inside the shape.
  static Region of(const Shape& shape, const Box& box);

  const Shape& shape() const { return shape_; }
  bool is_exact() const { return exact_; }
  // Both hold if the shape has no elements.
  bool is_all() const { return all_; }
  bool is_empty() const;
  bool contains(const Index& index) const;
  // Whether it holds every element of `box`.
  bool covers(const Box& box) const;
  std::int64_t volume() const;
  // Disjoint and not empty, with neighbours merged.
  std::vector<Box> boxes() const;
  Region complement() const;

  // The first two throw if the shapes differ.
  friend Region operator&(const Region& a, const Region& b);
  friend Region operator|(const Region& a, const Region& b);
  friend bool operator==(const Region& a, const Region& b);

 private:
  friend struct detail::RegionAccess;

  Shape shape_;
  std::shared_ptr<const detail::Grid> grid_;  // Null if it holds all elements or none.
  bool all_ = false;
  bool exact_ = true;
};

std::ostream& operator<<(std::ostream& out, const Region& region);

}  // namespace mullion
