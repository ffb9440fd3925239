// Interval analysis of coordinates: which values an expression can take over a tile, whatever its
// taps read. For the row 0.96 * i - 0.28 * j of a rotation, a tile of 100 x 100 gives 124 rows.
#pragma once

#include "mullion/core/box.h"
#include "mullion/windows/expression/expression.h"

namespace mullion::detail {

inline constexpr int most_reach_terms = 512;

// For each result, which is an integer, an interval that holds it at every index of the tile. A
// larger tile never gives a smaller one. A float that its integer cannot hold counts as the nearest
// that it can, and NaN does not count: where that matters, a result must not be used. It allocates
// nothing.
Box reach_of(const Expression& expression, const Box& tile);

}  // namespace mullion::detail
