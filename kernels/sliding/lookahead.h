// Fetches the next block's input into the cache a few lines at a time, in step with the work on the
// current block. Otherwise memory would idle while a block is computed, and the other way round.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "mullion/core/box.h"

namespace mullion::detail {

class Lookahead {
 public:
  // Spreads the fetching of `box`, at `corner`, over the writing of `work` bytes. Strides count
  // elements.
  Lookahead(const std::byte* corner, std::span<const Interval> box, const std::int64_t* strides,
            int element, double work);

  // To be called as bytes are written.
  void advance(std::int64_t written);

 private:
  struct Level {
    std::int64_t count = 1;
    std::int64_t stride = 0;  // In bytes.
  };

  // Addresses are numbers, as the last step may pass the end of the tensor.
  std::uintptr_t plane_;
  std::uintptr_t row_;
  std::int64_t row_bytes_;
  Level rows_;
  Level planes_;
  std::int64_t x_ = 0;
  std::int64_t y_ = 0;
  std::int64_t work_per_step_;
  std::int64_t credit_ = 0;
};

}  // namespace mullion::detail
