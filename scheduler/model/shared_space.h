// Kernels that store their results can share a group if one set of tiles suits them all.
#pragma once

#include <optional>

#include "mullion/scheduler/model/tiling.h"

namespace mullion::detail {

// The tiles that both allow. Nothing if their windows differ, or if even the least of those tiles
// is large, and larger than one of them needs.
std::optional<TileSpace> shared_space(const TileSpace& a, const TileSpace& b);

}  // namespace mullion::detail
