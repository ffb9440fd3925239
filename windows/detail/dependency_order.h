// Ordering ops that a file lists in any order.
#pragma once

#include <span>
#include <vector>

namespace mullion::detail {

struct Dependency {
  int before = 0;
  int after = 0;
};

struct Ordering {
  std::vector<int> order;  // Empty if there is a cycle.
  std::vector<int> cycle;  // Each needs the next, and the last needs the first.
};

// Puts the items 0 to count - 1 in an order in which each comes after all that it needs. A list
// that is in such an order keeps it. Takes linear time, and does not recurse.
Ordering dependency_order(int count, std::span<const Dependency> dependencies);

}  // namespace mullion::detail
