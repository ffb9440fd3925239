// Bytes that are looked up by bytes. Such a table fits in registers, where shuffles find its
// entries many times faster than loads do.
#pragma once

#include <vector>

#include "mullion/windows/kernel.h"

namespace mullion::detail {

inline constexpr int byte_table_size = 256;

// Its inputs are a table of at least that many entries, and u8 indices of the output's shape.
Kernel byte_table_kernel(std::vector<Read> reads, const Type& type, const Shape& shape);

}  // namespace mullion::detail
