#include "mullion/core/detail/lookahead.h"

#include "mullion/core/detail/math.h"

namespace mullion::detail {
namespace {

// How many cache lines a row touches.
std::int64_t lines_under(std::uintptr_t row, std::int64_t bytes) {
  return static_cast<std::int64_t>((row % cache_line + bytes + cache_line - 1) / cache_line);
}

}  // namespace

FetchArea::FetchArea(const std::byte* corner, std::span<const Interval> box,
                     const std::int64_t* strides, int element)
    : first(reinterpret_cast<std::uintptr_t>(corner)), row_bytes(element) {
  for (std::size_t axis = box.size(); axis-- > 0;) {
    const Level level{box[axis].extent(), strides[axis] * element};
    if (level.count == 1 || level.stride == 0) continue;
    if (level.stride > 0 && level.stride <= row_bytes + cache_line) {
      row_bytes += (level.count - 1) * level.stride;
    } else if (rows.count == 1) {
      rows = level;
    } else if (planes.count == 1) {
      planes = level;
    }
  }
}

void Lookahead::start(std::span<const FetchArea> areas, double work) {
  areas_ = areas;
  rate_ = credit_ = done_ = 0;
  work_ = work;
  if (areas_.empty()) return;
  std::int64_t lines = 0;
  for (const FetchArea& area : areas) {
    const bool in_step = (area.rows.stride | area.planes.stride) % cache_line == 0;
    const std::uintptr_t worst_row = in_step ? area.first : cache_line - 1;
    lines += lines_under(worst_row, area.row_bytes) * area.rows.count * area.planes.count;
  }
  rate_ = static_cast<std::int64_t>(static_cast<double>(lines * one_line) / work) + 1;
  plane_ = row_ = 0;
  credit_ = (least_burst - 1) * one_line;  // So that no short burst is left over.
  enter_row(areas[0].first);
}

void Lookahead::give_lines(std::span<std::uintptr_t> starts, std::int64_t lines) {
  for (std::uintptr_t& start : starts) {
    if (credit_ < one_line || areas_.empty()) return;
    const std::int64_t count = std::min(lines, lines_left_);
    start = line_;
    line_ += count * cache_line;
    credit_ -= count * one_line;
    lines_left_ -= count;
    if (lines_left_ == 0) next_row();
  }
  advance(0);
}

void Lookahead::fetch() {
  std::int64_t due = credit_ / one_line;
  credit_ %= one_line;
  while (due > 0 && !areas_.empty()) {
    const std::int64_t count = std::min(due, lines_left_);
    const std::uintptr_t end = line_ + count * cache_line;
    for (std::uintptr_t line = line_; line != end; line += cache_line) {
      // NOLINTNEXTLINE(performance-no-int-to-ptr): a line may start before its tensor does.
      __builtin_prefetch(reinterpret_cast<const void*>(line), 0, 2);
      asm volatile("");  // Or GCC may drop the loop as having no effect.
    }
    line_ = end;
    due -= count;
    lines_left_ -= count;
    if (lines_left_ == 0) next_row();
  }
}

inline void Lookahead::enter_row(std::uintptr_t row) {
  line_ = row - row % cache_line;
  lines_left_ = lines_under(row, areas_[0].row_bytes);
}

inline void Lookahead::next_row() {
  if (++row_ == areas_[0].rows.count) {
    row_ = 0;
    if (++plane_ == areas_[0].planes.count) {
      plane_ = 0;
      areas_ = areas_.subspan(1);
      if (areas_.empty()) return;
    }
  }
  const FetchArea& area = areas_[0];
  enter_row(area.first + plane_ * area.planes.stride + row_ * area.rows.stride);
}

}  // namespace mullion::detail
