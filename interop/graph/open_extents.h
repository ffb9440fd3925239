// The `null` extents of a graph file's inputs, and where their values come from.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "mullion/interop/graph_file.h"

namespace mullion::detail {

// An extent that is left out may be any.
using OpenExtents = std::vector<std::optional<std::int64_t>>;

bool has_extents(const Shape& shape, const OpenExtents& extents);
std::string extents_text(const OpenExtents& extents);  // [?, ?, 3]

class Json;

using ShapesByName = std::map<std::string, Shape>;
// It is asked about each input that has a null extent and is not in `shapes`.
using ShapeFinder = std::function<std::optional<Shape>(const std::string& name, const Type& type,
                                                       const OpenExtents& extents)>;

// For a caller that must see how an input is declared before it can give its shape.
Graph load_graph(const std::filesystem::path& path, const ShapesByName& shapes,
                 const ShapeFinder& find);

// From an input's "shape" field.
Shape input_shape(const Json& declared, const std::string& name, const Type& type,
                  const ShapesByName& shapes, const ShapeFinder& find);
void expect_inputs_named(const ShapesByName& shapes, const Graph& graph);

}  // namespace mullion::detail
