// The plain copies that the roof is measured with. `to` and `from` are aligned to a cache line.
#pragma once

#include <cstddef>

namespace mullion::detail {

void copy_by_vectors(std::byte* to, const std::byte* from, std::size_t size);
void copy_by_streaming(std::byte* to, const std::byte* from, std::size_t size);

}  // namespace mullion::detail
