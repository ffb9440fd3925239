// Execution windows, and the window arithmetic that needs no graph.
#pragma once

#include <cstdint>

#include "mullion/core/region.h"
#include "mullion/windows/access_window.h"

namespace mullion {

// The part of a domain that a kernel runs over, in blocks of `step` indices counted from 0.
class ExecutionWindow {
 public:
  // Rounds `demand` outwards to the steps, which are those of the last axes.
  explicit ExecutionWindow(const Box& demand, const Index& step = {});

  const Box& box() const { return box_; }
  const Box& demand() const { return demand_; }
  const Index& step() const { return step_; }  // One for each axis.

  // Tiles cover the box once, in row-major order. `extents` are those of the last axes, and are
  // rounded up to the steps; other axes, and those with extent 0, are not split.
  std::int64_t tile_count(const Shape& extents) const;
  Box tile(const Shape& extents, std::int64_t index) const;

 private:
  Box demand_;
  Box box_;
  Index step_;
};

// How far the access reaches outside a tensor of this shape. An output's access is its write
// window.
Padding padding_needed(const Shape& shape, const ExecutionWindow& window, const Read& access = {});

// The largest part of `window`, in whole steps, whose access stays inside the shape and its
// padding.
ExecutionWindow largest_window(const Shape& shape, const Padding& padding,
                               const ExecutionWindow& window, const Read& access = {});

// The indices of `domain` that `window` covers and that read only valid elements or a defined
// border.
Region valid_region(const Shape& domain, const ExecutionWindow& window, const Region& input,
                    const Read& access);

}  // namespace mullion
