// The three walks over a graph. Each is linear in its size, and gives one entry for each tensor.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "mullion/core/region.h"
#include "mullion/windows/detail/graph_data.h"

namespace mullion::detail {

// Forwards: an element is valid if all that it reads is valid or comes from a defined border.
std::vector<Region> propagate_validity(const GraphLists& graph);

// A box inside the tensor and not empty, or nothing.
using Demand = std::optional<Box>;

// Backwards: what the outputs need of each tensor.
std::vector<Demand> propagate_demand(const GraphLists& graph);
// The same, for what is asked of any tensors.
std::vector<Demand> propagate_demand(const GraphLists& graph, std::vector<Demand> demand);

// One step of that walk: widens the demand on the node's inputs by what its outputs' demand needs.
// A kernel needs what its execution window reads inside its domain, through its borders. A map
// needs the source boxes of `reshape_box` of its output's demand. A dynamic slice needs what any
// start could read. A dynamic update needs all of its update, and of x what is asked of its output.
void add_demand(const Node& node, std::span<const TensorInfo> tensors, std::span<Demand> demand);

// The indices that write what is demanded of a kernel's outputs, rounded outwards to its steps and
// spanning its unsplit axes. It may overrun the domain. Nothing if there is no demand.
std::optional<Box> execution_box(const Node& node, std::span<const Demand> demand);

// How far windows reach outside a tensor.
struct Reach {
  Padding halo;     // Of readers, for indices inside their domains: these values matter.
  Padding read;     // The halo, and readers' overrun and overread.
  Padding written;  // The overrun of the kernel that writes it.
};

std::vector<Reach> propagate_padding(const GraphLists& graph, std::span<const Demand> demand);

}  // namespace mullion::detail
