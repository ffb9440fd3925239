// Row-major memory with aligned rows.
#pragma once

#include <cstdint>

#include "mullion/core/detail/alignment.h"
#include "mullion/core/per_axis.h"

namespace mullion::detail {

struct AlignedLayout {
  Index strides;  // In elements.
  std::int64_t bytes = 0;
};

// The only gaps are those that bring each row up to the alignment. Throws if a size overflows.
AlignedLayout aligned_layout(const Shape& shape, std::int64_t element_size, Alignment rows);

}  // namespace mullion::detail
