// Fetches the next block's input into the cache a few lines at a time, in step with the work on the
// current block. Otherwise memory would idle while a block is computed, and the other way round.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "mullion/windows/kernel.h"

namespace mullion::detail {

class Lookahead {
 public:
  Lookahead() = default;
  // Spreads the fetching of `box` over the writing of `work` bytes. Strides count elements.
  Lookahead(std::span<const Interval> box, const std::int64_t* strides, int element, double work);

  // Begins again, with the box at `corner`.
  void start(const std::byte* corner) {
    plane_ = row_ = reinterpret_cast<std::uintptr_t>(corner);
    planes_left_ = planes_.count;
    x_ = y_ = credit_ = 0;
  }
  // To be called as bytes are written.
  void advance(std::int64_t written);

 private:
  struct Level {
    std::int64_t count = 1;
    std::int64_t stride = 0;  // In bytes.
  };

  // Addresses are numbers, as the last step may pass the end of the tensor.
  std::uintptr_t plane_ = 0;
  std::uintptr_t row_ = 0;
  std::int64_t row_bytes_ = 0;
  Level rows_;
  Level planes_;
  std::int64_t planes_left_ = 0;
  std::int64_t x_ = 0;
  std::int64_t y_ = 0;
  std::int64_t work_per_step_ = 0;
  std::int64_t credit_ = 0;
};

// Whether the kernel advances a Lookahead that it is given as its call's state.
bool takes_lookahead(const Kernel& kernel);

}  // namespace mullion::detail
