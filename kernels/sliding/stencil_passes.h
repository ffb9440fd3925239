// The kinds of stencil that have loops of their own, and the general one. Each skips zero weights,
// and orders its sums by the weights and the op's shape alone. The instruction set is chosen here,
// when the pass is made.
#pragma once

#include <optional>

#include "mullion/kernels/sliding/geometry.h"
#include "mullion/kernels/sliding/weights.h"

namespace mullion::detail {

// A short line of weights along each of at most two axes; an axis of -1 has the one weight 1.
struct Lines {
  int down_axis = -1;  // It rolls, and is not the last.
  int across_axis = -1;
  Weights down = {1};
  Weights across = {1};
};
// What a separable pass was made from. A form fixes the order of a line's sum, and is known by the
// function that says which weights it fits. A form that is null is left open.
struct SeparableSpec {
  using Form = bool (*)(const Weights&);

  Slides slides;
  Lines lines;
  Form down_form = nullptr;
  Form across_form = nullptr;
};
// Nothing, unless the lines have 3, 5 or 7 taps, in one of the usual forms.
std::optional<Pass> separable_pass(DType dtype, const SeparableSpec& spec);

// Nothing, unless the weights are a centre and an equal pair beside it on each of 2 or 3 axes.
std::optional<Pass> star_pass(DType dtype, const Slides& slides, const Weights& weights);

// Any weights. Outputs along `row_axis`, which rolls or is -1, share their loads.
Pass taps_pass(DType dtype, const Slides& slides, const Weights& weights, int row_axis);

}  // namespace mullion::detail
