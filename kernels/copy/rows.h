// The inner loops that move or fill whole rows of `width` bytes, however the rows lie.
#pragma once

#include <cstddef>
#include <cstdint>

#include "mullion/kernels/copy/copy.h"

namespace mullion::detail {

// A plane function for any nest.
Nest::Function row_function(const Nest& nest);

// Copies whole cache lines to an aligned target, with streaming stores.
void stream_lines(std::byte* to, const std::byte* from, std::int64_t bytes);

}  // namespace mullion::detail
