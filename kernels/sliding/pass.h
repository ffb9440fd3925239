// A pass is a kernel of one input and one output, of one type and rank. Stencils, pools and resizes
// are chains of passes, mostly one for each axis. A chain cuts its tile into blocks whose
// intermediates stay in the cache, and so needs the same scratch for a tile of any size. While it
// computes one block, it fetches the next one's input.
#pragma once

#include <cstdint>
#include <functional>
#include <utility>
#include <vector>

#include "mullion/kernels/sliding/tile_loops.h"
#include "mullion/windows/kernel.h"

namespace mullion::detail {

struct Pass {
  AccessWindow window;  // Relative, on every axis.
  Index steps;          // These two are for TileLoops.
  int row_axis = -1;
  double cost = 0;      // Nanoseconds per byte of output.
  std::int64_t scratch_bytes = 0;
  std::function<void(const PassCall&, const TileLoops&)> run;
};

// Gives the pass a function that computes one band of elements T from `setup`.
template <class T, class Setup>
Pass with_bands(Pass pass, Setup setup, void (*run_band)(const Setup&, const Band&)) {
  pass.run = [setup = std::move(setup), run_band](const PassCall& call, const TileLoops& loops) {
    loops.for_each_band<T>(call, [&](const Band& band) { run_band(setup, band); });
  };
  return pass;
}

// The kernel that runs at least one pass, in order. `read` covers what their windows do together.
Kernel chain_passes(std::vector<Pass> passes, Read read, const Type& type, const Shape& shape);

}  // namespace mullion::detail
