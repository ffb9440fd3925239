// The inner loops that move or fill whole rows of `width` bytes, however the rows lie.
#pragma once

#include <cstddef>
#include <cstdint>

#include "mullion/kernels/copy/copy.h"

namespace mullion::detail {

// A plane function for any nest.
Nest::Function row_function(const Nest& nest);

}  // namespace mullion::detail
