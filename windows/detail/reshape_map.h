// The index map of a reshape, and the arithmetic of shapes that hold the same elements.
//
// A shape cuts the row-major order of its elements at each of its dense strides. One shape refines
// another if it has all of the other's cuts, so axes of extent 1 make no difference. No shape here
// is empty, except in `reshape_map`.
#pragma once

#include <cstdint>

#include "mullion/windows/detail/index_map.h"

namespace mullion::detail {

// Without its axes of extent 1.
Shape squeezed(const Shape& shape);

// Splits the axis that `stride` falls in, if that divides it evenly and max_rank allows.
void add_cut(Shape& shape, std::int64_t stride);

// `shape`, with as many of the cuts of `other` as it can take. It is `other` itself if that will
// do.
Shape refined(const Shape& shape, const Shape& other);

bool refines(const Shape& fine, const Shape& coarse);

// The product that reads all of source 0, of shape `coarse`, in order. `fine` refines `coarse`.
Product split_product(const Shape& coarse, const Shape& fine);

IndexMap reshape_map(const Shape& from, const Shape& to);

}  // namespace mullion::detail
