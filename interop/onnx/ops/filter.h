// Resampling one axis with any filter, for the forms of Resize that our resize op does not have:
// cubic, antialiased, and over a region of interest.
#pragma once

#include <cstdint>
#include <functional>

#include "mullion/windows/graph.h"

namespace mullion::detail::importer {

// Output i is the weighted mean of the inputs j within `radius` of position(i), with weights
// weight(j - position(i)).
struct Filter {
  std::function<double(std::int64_t)> position;
  std::function<double(double)> weight;
  double radius = 1;
  bool exclude_outside = false;  // Otherwise an input outside the axis is the one at its edge.
};

// `x` is f32 or f64, and its axis is not empty.
Value filter_axis(const Value& x, int axis, std::int64_t outputs, const Filter& filter);

}  // namespace mullion::detail::importer
