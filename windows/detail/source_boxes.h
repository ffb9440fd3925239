// What an index map reads for a box, as a list of boxes and not as one hull.
//
// Rolling 100 elements by 3 takes two runs: [0, 3) reads [97, 100), and [3, 100) reads [0, 97). For
// the box [0, 10) they read [97, 100) and [0, 7), which do not touch, so each becomes a product of
// its own. For the box [0, 100) they touch, and stay together.
#pragma once

#include <vector>

#include "mullion/windows/detail/index_map.h"

namespace mullion::detail {

struct SourceBox {
  Product product;  // Some of the runs of one of the map's.
  Box box;          // As `source_box` gives it.
};

// Together the products cover `box` of the domain. Each box that is listed for a part of `box` lies
// within one that is listed for all of it.
std::vector<SourceBox> source_boxes(const IndexMap& map, const Box& box);

}  // namespace mullion::detail
