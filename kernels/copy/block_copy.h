// A small strided copy that is planned once and run on many blocks.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "mullion/kernels/copy/copy.h"

namespace mullion::detail {

class BlockCopy {
 public:
  using Loop = Nest::Loop;

  // Loops go innermost first. `to` and `from` are those of any one block.
  BlockCopy(int element_size, std::span<const Loop> loops, std::byte* to, const std::byte* from);

  void run(std::byte* to, const std::byte* from) {
    nest_.to = to + to_offset_;
    nest_.from = from + from_offset_;
    nest_.run();
  }

 private:
  Nest nest_;
  std::ptrdiff_t to_offset_ = 0;  // A nest need not start at its block's corner.
  std::ptrdiff_t from_offset_ = 0;
};

}  // namespace mullion::detail
