// The attributes with which pools and convolutions place their windows.
#pragma once

#include <cstdint>
#include <optional>

#include "mullion/core/detail/math.h"
#include "mullion/interop/onnx/op_table.h"

namespace mullion::detail::importer {

// Window i, of `count`, reads i * stride - pads.before + [0, size) * dilation.
struct SlidingAxis {
  std::int64_t size = 1;
  std::int64_t stride = 1;
  std::int64_t dilation = 1;
  Margin pads = {};
  std::int64_t count = 0;

  std::int64_t span() const { return checked_add(checked_mul(size - 1, dilation), 1); }
  // One past the last element that any window reads.
  std::int64_t reach() const { return checked_add((count - 1) * stride - pads.before, span()); }
};
// One for each axis after the batch and the channels.
using SlidingAxes = PerAxis<SlidingAxis>;

// A list of `count` entries of at least `least`, which they are if it is left out.
Integers sliding_list(NodeArgs& args, const char* attribute, int count, std::int64_t least);
// As the attributes give them, without "auto_pad" and `count`. The sizes are those of the weights,
// if the op has any.
SlidingAxes listed_sliding_axes(NodeArgs& args, const std::optional<Shape>& weights = {});
// The windows over input 0.
SlidingAxes read_sliding_axes(NodeArgs& args, const std::optional<Shape>& weights = {});
// The halves of `total`. An odd element goes behind if `upper`.
Margin halved(std::int64_t total, bool upper);

}  // namespace mullion::detail::importer
