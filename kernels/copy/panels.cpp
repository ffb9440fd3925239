#include "mullion/kernels/copy/panels.h"

#include <algorithm>
#include <array>
#include <bit>

#include "mullion/core/detail/math.h"
#include "mullion/kernels/copy/nest.h"

namespace mullion::detail {
namespace {

constexpr std::int64_t panel_source_bytes = 256;  // Of each source line.

// Whether the nest's next loop continues the planes' short source lines, as in a reversal of three
// axes. Those planes are then one, whose target lines are not evenly spaced.
bool joins_planes(const Nest& nest, const Patch& plane) {
  const std::int64_t line_bytes = plane.columns * plane.width;
  return nest.rank > 2 && plane.to.offsets == nullptr && nest.loops[2].from == line_bytes &&
         line_bytes < panel_source_bytes;
}

bool gains_from_panels(const Nest& nest, const Patch& plane) {
  if (plane.width > 8 || bytes_of(nest) < 32 << 10) return false;
  // Strips stream badly from short source lines, and with elements that straddle cache lines.
  if (plane.streaming) return joins_planes(nest, plane) || !std::has_single_bit(0ULL + plane.width);
  // A strip stores to all its target lines in turn, and at such a pitch they share a few sets.
  return plane.to.offsets == nullptr && plane.to.stride % 1024 == 0 && plane.columns >= 64;
}

// Cuts planes into panels, and runs each when the one after it is known.
class PanelWalk {
 public:
  PanelWalk(const Nest& nest, const Patch& plane)
      : nest_(nest),
        plane_(plane),
        loop_(panel_loop(plane.width)),
        joins_(joins_planes(nest, plane)),
        columns_(plane.columns * (joins_ ? nest.loops[2].count : 1)),
        least_columns_(ceil_div(cache_line, plane.width)),
        least_rows_(std::max(loop_.rows, least_columns_)) {}

  bool fits() const { return plane_.rows >= least_rows_ && columns_ >= least_columns_; }

  void run() {
    for_each_position(nest_, joins_ ? 3 : 2, plane_.to.base, plane_.from.base,
                      [&](std::byte* to, const std::byte* from) { cut(to, from); });
    // The next tile is likely to go on along a side whose lines are evenly spaced.
    Patch next = waiting_;
    const bool down = next.from.offsets == nullptr;
    next.from.base =
        beyond(next.from.base, down ? next.rows * next.from.stride : next.columns * next.width);
    loop_.run(waiting_, next);
  }

 private:
  // The last part takes in a remainder of less than `least`.
  static std::int64_t part_of(std::int64_t left, std::int64_t usual, std::int64_t least) {
    return left < usual + least ? left : usual;
  }

  void cut(std::byte* to, const std::byte* from) {
    const std::int64_t width = plane_.width;
    const std::int64_t rows =
        round_down(std::min(panel_line_bytes / width, panel_rows), loop_.rows);
    const std::int64_t columns = round_up(panel_source_bytes / width, loop_.columns);
    const ByteLines<std::byte> targets{to, plane_.to.stride, plane_.to.offsets};
    const ByteLines<const std::byte> sources{from, plane_.from.stride, plane_.from.offsets};
    Patch panel = plane_;
    panel.in_step = plane_.in_step && (!joins_ || nest_.loops[2].to % cache_line == 0);
    for (std::int64_t row = 0; row < plane_.rows; row += panel.rows) {
      panel.rows = part_of(plane_.rows - row, rows, least_rows_);
      for (std::int64_t column = 0; column < columns_; column += panel.columns) {
        panel.columns = part_of(columns_ - column, columns, least_columns_);
        panel.from = sources.moved(row, column * width);
        panel.to = joins_ ? joined_lines(to + row * width, column, panel.columns)
                          : targets.moved(column, row * width);
        if (panels_++ > 0) loop_.run(waiting_, panel);
        waiting_ = panel;
      }
    }
  }

  ByteLines<std::byte> joined_lines(std::byte* to, std::int64_t first, std::int64_t count) {
    std::int64_t* offsets = offsets_[panels_ % 2].data();
    std::int64_t inner = first % plane_.columns;
    std::int64_t outer = first / plane_.columns;
    for (std::int64_t j = 0; j < count; ++j) {
      offsets[j] = inner * plane_.to.stride + outer * nest_.loops[2].to;
      if (++inner == plane_.columns) inner = 0, ++outer;
    }
    return {to, 0, offsets};
  }

  const Nest& nest_;
  const Patch& plane_;
  PanelLoop loop_;
  bool joins_;
  std::int64_t columns_;
  std::int64_t least_columns_;
  std::int64_t least_rows_;
  std::int64_t panels_ = 0;
  Patch waiting_{};
  // Of joined planes' target lines, for the panel that waits and the next.
  std::array<std::array<std::int64_t, panel_source_bytes + cache_line>, 2> offsets_;
};

}  // namespace

bool run_in_panels(const Nest& nest, const Patch& plane) {
  if (!gains_from_panels(nest, plane)) return false;
  PanelWalk walk(nest, plane);
  if (!walk.fits()) return false;
  walk.run();
  return true;
}

}  // namespace mullion::detail
