// How much of each input one element of an output depends on.
#pragma once

#include <string>
#include <vector>

#include "mullion/windows/graph.h"

namespace mullion::detail {

struct ReceptiveField {
  std::string output;
  std::string input;
  Shape extents;  // Of a box inside the input, for the element at the output's centre.
};

// Output by output. Each takes a walk over the graph, so a huge graph gets them only for its first
// outputs: 16, or as many as make 4 million tensors in all.
std::vector<ReceptiveField> receptive_fields(const Graph& graph);

}  // namespace mullion::detail
