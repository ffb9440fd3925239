// A schedule file holds a Schedule, and the fingerprint of the graph that it was made for: a hash
// of its tensors' names, types and shapes, and of its ops and their fields. Any other graph is
// refused.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "mullion/scheduler/schedule.h"
#include "mullion/windows/graph.h"

namespace mullion {

Schedule load_schedule(const std::filesystem::path& path, const Graph& graph);
Schedule parse_schedule(std::string_view json, const Graph& graph);

void save_schedule(const std::filesystem::path& path, const Schedule& schedule, const Graph& graph);
std::string to_json(const Schedule& schedule, const Graph& graph);

}  // namespace mullion
