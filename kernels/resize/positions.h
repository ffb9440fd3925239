// Where each output of a resize lies in its input. Every rule is a line with rational coefficients,
// so it gives an access window, and positions are exact at any extent.
#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "mullion/kernels/ops.h"
#include "mullion/windows/detail/node.h"

namespace mullion::detail {

struct ResizedAxis {
  std::int64_t from = 0;  // Both are positive.
  std::int64_t to = 0;
  std::optional<double> scale = {};
  // Where the first and the last output lie, as fractions of the way to the last input.
  std::optional<std::array<double, 2>> region = {};
};

// Output i lies at (scale * i + offset) / divisor. The scale may be 0.
struct Positions {
  std::int64_t scale = 0;
  std::int64_t offset = 0;
  std::int64_t divisor = 1;
};

// floor(scale * extent), with the scale as the simple fraction that it stands for.
std::int64_t scaled_extent(std::int64_t extent, double scale);

// A region takes the rule's place. Refuses what overflows, and a scale that `to` belies.
Positions positions_of(Coordinates rule, const ResizedAxis& axis);

// The least window that holds [floor(p + first / divisor), floor(p + end / divisor)) for each of
// the positions p.
AxisWindow window_around(const Positions& positions, std::int64_t outputs, Wide first, Wide end);
AxisWindow nearest_window(const Positions& positions, std::int64_t outputs, Rounding rounding);

}  // namespace mullion::detail
