// The graph file, version 1, as docs/files.md describes it. Errors give the line and the column.
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <string_view>

#include "mullion/windows/graph.h"

namespace mullion {

Graph load_graph(const std::filesystem::path& path);
Graph parse_graph(std::string_view json);
// An input that has `null` for an extent needs its shape, by name. Any other may be given its own.
Graph load_graph(const std::filesystem::path& path, const std::map<std::string, Shape>& shapes);
Graph parse_graph(std::string_view json, const std::map<std::string, Shape>& shapes);

// What is saved loads as the same graph. Throws if the graph holds a kernel that did not come from
// the registry, since a file can name code but not hold it.
void save_graph(const std::filesystem::path& path, const Graph& graph);
std::string to_json(const Graph& graph);

}  // namespace mullion
