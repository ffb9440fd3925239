// A pass is a kernel of one input and one output, of one type and rank. Stencils, pools and resizes
// are chains of passes, mostly one for each axis. A chain cuts its tile into blocks whose
// intermediates stay in the cache, and so needs the same scratch for a tile of any size.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "mullion/windows/kernel.h"

namespace mullion::detail {

struct Pass {
  // Relative, on every axis. The input view starts where the window does.
  AccessWindow window;
  double cost = 0;  // Nanoseconds per byte of output.
  std::int64_t scratch_bytes = 0;
  std::function<void(const Call&)> run;
};

// The kernel that runs at least one pass, in order. `read` covers what their windows do together.
Kernel chain_passes(std::vector<Pass> passes, Read read, const Type& type, const Shape& shape);

}  // namespace mullion::detail
