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

}  // namespace mullion::detail
