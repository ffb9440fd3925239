// Windows and borders as they are defined, one index at a time, and random ones to try.
#pragma once

#include <algorithm>
#include <cmath>
#include <optional>

#include "mullion/windows/access_window.h"
#include "tests/core/masks.h"

namespace mullion::test {

// Every axis is listed, and every relative window names its domain axis.
inline Box touched_at(const AccessWindow& window, const Shape& tensor, const Index& index) {
  Box box = box_of(tensor);
  for (int axis = 0; axis < tensor.rank(); ++axis) {
    const AxisWindow& on = window[axis];
    if (on.kind == AxisWindow::Kind::whole) continue;
    const std::int64_t top = on.offset + (on.domain_axis ? on.scale * index[*on.domain_axis] : 0);
    const auto first = static_cast<std::int64_t>(std::floor(1.0 * top / on.divisor));
    box[axis] = {first, first + on.size};
  }
  return box;
}

inline Box touched_by(const AccessWindow& window, const Shape& tensor, const Box& indices) {
  Box box = touched_at(window, tensor, detail::corner_of(indices));
  detail::for_each_index(
      indices, [&](const Index& index) { box = hull(box, touched_at(window, tensor, index)); });
  return box;
}

// The element that a position stands for, unless it is a constant or undefined.
inline std::optional<std::int64_t> element_behind(std::int64_t at, std::int64_t extent, Mode mode) {
  while (at < 0 || at >= extent) {
    if (mode == Mode::undefined || mode == Mode::constant) return std::nullopt;
    if (mode == Mode::edge || extent == 1) return at < 0 ? 0 : extent - 1;
    if (mode == Mode::wrap) at += at < 0 ? extent : -extent;
    if (mode == Mode::reflect) at = at < 0 ? -at : 2 * extent - 2 - at;
    if (mode == Mode::symmetric) at = at < 0 ? -1 - at : 2 * extent - 1 - at;
  }
  return at;
}

struct Behind {
  std::optional<Index> element;
  bool undefined = false;
};

inline Behind behind(const Index& position, const Shape& tensor, const PerAxis<Mode>& modes) {
  Behind result{position};
  for (int axis = 0; axis < tensor.rank(); ++axis) {
    const auto at = element_behind(position[axis], tensor[axis], modes[axis]);
    if (!at) result = {std::nullopt, result.undefined || modes[axis] == Mode::undefined};
    if (at && result.element) (*result.element)[axis] = *at;
  }
  return result;
}

inline AxisWindow some_axis_window(Random& random, std::int64_t extent, int domain_axis) {
  if (random.percent(8)) return AxisWindow::whole();
  if (random.percent(8)) {
    const std::int64_t lo = random.between(-2, extent);
    return AxisWindow::fixed({lo, lo + random.between(1, 4)});
  }
  return {.domain_axis = domain_axis,
          .scale = random.pick({1, 1, 1, 2, 3, 4}),
          .offset = random.percent(90) ? random.between(-3, 1) : random.between(-20, 20),
          .divisor = random.pick({1, 1, 1, 2, 3, 4}),
          .size = random.between(1, 4)};
}

inline Read some_read(Random& random, const Shape& tensor, const Shape& domain) {
  Read read{.border = {.modes = {}}};
  const int first = random.below(domain.rank());
  for (int axis = 0; axis < tensor.rank(); ++axis) {
    read.window.push_back(some_axis_window(random, tensor[axis], (first + axis) % domain.rank()));
    read.border.modes.push_back(static_cast<Mode>(random.below(6)));
    read.overread.push_back({random.pick({0, 0, 1}), random.pick({0, 0, 3})});
  }
  return read;
}

}  // namespace mullion::test
