// Shares a job's bundles out among its tiles, whose number was fixed before strides were known.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "mullion/kernels/copy/bundle.h"

namespace mullion::detail {

// Gives each bundle its tiles, and cuts it into blocks. Each of a few bundles is spread over all
// tiles, so that those which pass over the same memory meet it in the cache. Many follow each
// other.
void spread_over_tiles(std::span<Bundle> bundles, std::int64_t tiles);

// Runs a tile's share of each bundle.
void run_tile(std::span<const Bundle> bundles, std::int64_t tile, bool streaming);

}  // namespace mullion::detail
