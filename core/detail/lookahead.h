// Fetches the memory of the next piece of work into the cache, a few lines at a time, in step with
// the work at hand. Otherwise memory would idle while a tile is computed, and the other way round.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>

#include "mullion/core/box.h"

namespace mullion::detail {

// A box of a tensor, as planes of rows of bytes. Of a box with more levels, only the first stack.
struct FetchArea {
  struct Level {
    std::int64_t count = 1;
    std::int64_t stride = 0;  // In bytes.
  };

  // `box` is not empty, and its first element is at `corner`. Strides count elements.
  FetchArea(const std::byte* corner, std::span<const Interval> box, const std::int64_t* strides,
            int element);

  std::uintptr_t first;
  std::int64_t row_bytes;
  Level rows;
  Level planes;
};

// What is new in `next`, if it has moved on from `last`; otherwise all of it.
inline Interval newly_covered(Interval last, Interval next) {
  return {next.hi > last.hi ? std::max(next.lo, last.hi) : next.lo, next.hi};
}

class Lookahead {
 public:
  // Spreads the fetching of `areas`, which must stay alive, over this much work. Kernels count
  // their work in the bytes that they are about to write.
  void start(std::span<const FetchArea> areas, double work);
  void advance(std::int64_t work) {
    done_ += work;
    credit_ += work * rate_;
    if (credit_ >= least_burst * one_line) [[unlikely]]
      fetch();
  }
  // Makes up for kernels that have not counted their work, up to this share of all.
  void catch_up(double share) {
    if (const auto due = static_cast<std::int64_t>(share * work_); due > done_)
      advance(due - done_);
  }
  // Like `advance`, for a loop that itself fetches `lines` lines on from each of `starts`. Those
  // that are not needed stay as they are.
  void hand_out(std::int64_t work, std::span<std::uintptr_t> starts, std::int64_t lines) {
    done_ += work;
    credit_ += work * rate_;
    if (credit_ >= one_line) give_lines(starts, lines);
  }
  // How many of the lines that are next follow each other.
  std::int64_t lines_at_hand() const { return areas_.empty() ? INT64_MAX : lines_left_; }

 private:
  static constexpr std::int64_t one_line = 1 << 20;
  static constexpr std::int64_t least_burst = 8;  // Fewer lines would not repay the call.

  void give_lines(std::span<std::uintptr_t> starts, std::int64_t lines);
  void fetch();
  void enter_row(std::uintptr_t row);
  void next_row();

  std::span<const FetchArea> areas_;  // What is left. The rest is a position in the first.
  std::int64_t plane_ = 0;
  std::int64_t row_ = 0;
  std::uintptr_t line_ = 0;
  std::int64_t lines_left_ = 0;  // In the row.
  std::int64_t rate_ = 0;        // Lines for each unit of work, in fixed point like the next.
  std::int64_t credit_ = 0;
  std::int64_t done_ = 0;
  double work_ = 0;
};

}  // namespace mullion::detail
