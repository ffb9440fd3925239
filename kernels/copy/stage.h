// Streams a target that is written in small parts, by gathering them into whole lines first.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

#include "mullion/core/detail/math.h"
#include "mullion/kernels/copy/nest.h"
#include "mullion/kernels/copy/rows.h"

namespace mullion::detail {

// Holds the bytes from `to` on that are not yet written. The buffer needs room for the largest
// growth and three lines more.
class Stage {
 public:
  Stage(std::byte* to, std::byte* buffer)
      : to_(to), buffer_(buffer + bytes_to_boundary(buffer, cache_line)) {}

  // Where the next bytes of the target are to be put.
  std::byte* end() const { return buffer_ + held_; }

  // Takes `bytes` more, and writes up to the last line's end that it has.
  void grow(std::int64_t bytes) {
    held_ += bytes;
    const std::int64_t head = bytes_to_boundary(to_, cache_line);
    if (held_ < head + cache_line) return;
    const std::int64_t done = head + round_down(held_ - head, cache_line);
    if (head > 0) std::memcpy(to_, buffer_, head);
    stream_lines(to_ + head, buffer_ + head, done - head);
    std::memcpy(buffer_, buffer_ + done, cache_line);
    to_ += done;
    held_ -= done;
  }

  void finish() { std::memcpy(to_, buffer_, held_); }

 private:
  std::byte* to_;
  std::byte* buffer_;
  std::int64_t held_ = 0;
};

}  // namespace mullion::detail
