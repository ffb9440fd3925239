// The graphs in benchmarks/workloads/, by name.
#pragma once

#include <string>
#include <vector>

#include "mullion/windows/graph.h"

namespace mullion::bench {

// How many of the workloads, from the first, do little but move megabytes.
inline constexpr int movement_workloads = 8;

std::vector<std::string> workload_names();
Graph load_workload(const std::string& name);
// The same with ten times the data, along one axis.
Graph load_tenfold_workload(const std::string& name);
// How far a peer's results may be from Mullion's, for inputs in [0, 1). 0 asks for the same bits.
float tolerance_of(const std::string& name);

}  // namespace mullion::bench
