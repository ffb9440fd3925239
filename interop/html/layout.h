// Places the boxes of a directed graph in rows, so that its edges run downwards.
#pragma once

#include <vector>

#include "mullion/interop/html/drawings.h"

namespace mullion::detail {

struct LayoutItem {
  Rect rect;               // Its size is given, and its position is the result.
  std::vector<int> above;  // The items that it reads. Any that comes later in the list is ignored.
};

// Gives the size of the whole, whose corner is at the origin.
Rect place_in_rows(std::vector<LayoutItem>& items, double gap);

}  // namespace mullion::detail
