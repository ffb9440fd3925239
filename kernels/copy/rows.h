// The inner loops that move or fill whole rows of `width` bytes, however the rows lie.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "mullion/core/detail/math.h"
#include "mullion/kernels/copy/nest.h"

namespace mullion::detail {

// A row's partial lines must be read before they are written, which shorter rows cannot repay.
inline constexpr std::int64_t least_streamed_row = 384;

// Whether all rows are whole cache lines, if the first starts at `to`.
inline bool is_lined(const Nest& nest, const std::byte* to) {
  std::int64_t all = bytes_to_boundary(to, cache_line) | nest.width;
  for (int k = 0; k < nest.rank; ++k) all |= nest.loops[k].to;
  return all % cache_line == 0;
}

// A plane function for any nest.
Nest::Function row_function(const Nest& nest);

// Copies a buffer out of the first-level cache. Meanwhile it fetches `next`, which is no longer
// than the buffer and need not be memory.
void copy_out(std::byte* to, std::span<const std::byte> buffer, bool streaming,
              std::span<const std::byte> next);

}  // namespace mullion::detail
