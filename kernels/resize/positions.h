// Where each output of a resize lies in its input. Every rule is a line with rational coefficients,
// so it is an access window, and positions are exact at any extent.
#pragma once

#include <cstdint>
#include <optional>

#include "mullion/kernels/ops.h"

namespace mullion::detail {

struct ResizeRule {
  Interpolation mode;
  Coordinates coordinates;
  Rounding rounding;
};

// For an axis of `from` elements resized to `to`, both positive. The window is in lowest terms, and
// has size 2 where it interpolates. Refuses positions that overflow, and a scale that `to` belies.
AxisWindow resize_window(const ResizeRule& rule, std::int64_t from, std::int64_t to,
                         std::optional<double> scale);

}  // namespace mullion::detail
