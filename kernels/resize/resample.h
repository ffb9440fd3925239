// The loops that resample a block along one axis, from a table of weights.
#pragma once

#include <cstdint>

#include "mullion/kernels/resize/weight_table.h"
#include "mullion/kernels/sliding/tile_loops.h"

namespace mullion::detail {

// A pixel is all that lies inside one index of the axis. Up to this many elements it is short, and
// vectors run across lines, not along them.
inline constexpr std::int64_t short_pixel = 8;
// Such a vector has at most this many lanes, and bytes.
inline constexpr std::int64_t most_turned_lines = 16;
inline constexpr std::int64_t turned_vector_bytes = 64;

struct ResamplePass {
  // `shape` is the output's.
  ResamplePass(const AxisFilter& filter, DType dtype, const Shape& shape, int axis);

  // `call.in` is at the first of `weights.inputs`. With `call.stream`, long rows are streamed.
  void run(const PassCall& call, const AxisWeights& weights) const { loops(*this, call, weights); }

  int axis;
  bool fetches = false;    // Its input may be beyond the cache.
  std::int64_t pixel = 0;  // In elements. This and the next two are 0 unless pixels are short.
  std::int64_t chunk = 0;  // How many outputs are computed from one turned stretch of the lines.
  std::int64_t scratch_bytes = 0;
  void (*loops)(const ResamplePass&, const PassCall&, const AxisWeights&);
};

}  // namespace mullion::detail
