#include "mullion/kernels/copy/block_copy.h"

#include "mullion/kernels/copy/nest.h"

namespace mullion::detail {

BlockCopy::BlockCopy(int element_size, std::span<const Loop> loops, std::byte* to,
                     const std::byte* from) {
  nest_.to = to;
  nest_.from = from;
  nest_.source = 0;
  nest_.width = element_size;
  nest_.row_bytes = row_bytes_of(loops, element_size);
  for (const Loop& loop : loops) nest_.loops[nest_.rank++] = loop;
  prepare(nest_);
  to_offset_ = nest_.to - to;
  from_offset_ = nest_.from - from;
}

}  // namespace mullion::detail
