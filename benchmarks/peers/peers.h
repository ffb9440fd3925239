// A peer offers its ways of doing a workload, on the workload's memory and thread count. All are
// checked and the fastest is timed. Peers may compile in the shapes, and allocate beforehand.
#pragma once

#include "benchmarks/harness/race.h"
#include "benchmarks/harness/workload.h"

namespace mullion::bench {

using Peer = Variants (*)(const Workload& workload);

Variants loop_variants(const Workload& workload);
Variants opencv_variants(const Workload& workload);
Variants halide_variants(const Workload& workload);
// The time to compile one schedule and Halide's runtime, as a process does before its first run.
double halide_first_compile_us(const Workload& workload);

inline constexpr int frame_height = 2160;  // Of pad_image, unsharp and harris.
inline constexpr int frame_width = 3840;
inline constexpr int cube_side = 192;  // Of heat3d.

// Where kv_cache writes its token.
inline const std::int64_t& cache_position(const Workload& workload) {
  return workload.in<std::int64_t>(2)[2];
}

}  // namespace mullion::bench
