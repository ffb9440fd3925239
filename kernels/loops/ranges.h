// Interval analysis: the values that each integer term can take, whatever the inputs hold.
#pragma once

#include <vector>

#include "mullion/windows/detail/node.h"

namespace mullion::detail {

struct Bounded {
  Wide lo = 0;  // Both included.
  Wide hi = 0;
  bool wraps = false;  // The exact result may not fit the term's type.

  bool fits(DType integer) const { return lo >= lowest_of(integer) && hi <= highest_of(integer); }
  // Of the smallest integer, signed or not, that holds them all.
  int bytes() const;
};

Bounded hull(const Bounded& a, const Bounded& b);

// For each term. A float's is that of its bytes, and a condition's is 0 to 1.
std::vector<Bounded> bound_terms(const Expression& expression);

}  // namespace mullion::detail
