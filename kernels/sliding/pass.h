// A pass is a kernel of one input and one output, of one type and rank. Wide stencils and pools,
// and resizes, are chains of passes, mostly one for each axis. A chain cuts its tile into blocks
// whose intermediates stay in the cache, and so needs the same scratch for a tile of any size.
// While it computes one block, it fetches the next one's input.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "mullion/core/detail/view_access.h"
#include "mullion/kernels/sliding/tile_loops.h"
#include "mullion/windows/kernel.h"

namespace mullion::detail {

using PassFunction = std::function<void(const PassCall&, const TileLoops&)>;

struct Pass {
  AccessWindow window;  // Relative, on every axis.
  Index steps;          // These two are for TileLoops.
  int row_axis = -1;
  double cost = 0;  // Nanoseconds per byte of output.
  std::int64_t scratch_bytes = 0;
  PassFunction run;
};

// A function that computes each band of elements T from `setup`.
template <class T, class Setup>
PassFunction by_bands(Setup setup, void (*run_band)(const Setup&, const Band&),
                      BandOptions options = {}) {
  return [=, setup = std::move(setup)](const PassCall& call, const TileLoops& loops) {
    loops.for_each_band<T>(
        call, [&](const Band& band) { run_band(setup, band); }, options);
  };
}

// Copying a PassCall that was just written stalls the processor, so this is inlined.
[[gnu::always_inline]] inline PassCall whole_tile(const Call& call) {
  return {{call.tile.begin(), call.tile.end()},
          ViewAccess::bytes(call.inputs.front()),
          call.inputs.front().strides().begin(),
          ViewAccess::bytes(call.outputs[0]),
          call.outputs[0].strides().begin(),
          call.scratch.data(),
          call.lookahead};
}

// The kernel that runs at least one pass, in order. `read` covers what their windows do together.
Kernel chain_passes(std::vector<Pass> passes, const Read& read, const Type& type,
                    const Shape& shape);

}  // namespace mullion::detail
