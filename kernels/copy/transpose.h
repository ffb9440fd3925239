// The inner loops that transpose. The source has a line of contiguous elements for each step of
// `rows`, and the target has one for each step of `columns`.
#pragma once

#include <cstdint>

#include "mullion/kernels/copy/copy.h"

namespace mullion::detail {

// A plane function for a nest whose innermost loops are `rows` and `columns`, or null if vectors
// would not help. rows.to and columns.from are the width.
Nest::Function transpose_function(std::int64_t width, const Nest::Loop& rows,
                                  const Nest::Loop& columns);

}  // namespace mullion::detail
