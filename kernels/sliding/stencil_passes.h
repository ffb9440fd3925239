// The kinds of stencil that have loops of their own, and the general one. Each skips zero weights,
// and orders its sums by the weights and the op's shape alone. The instruction set is chosen here,
// when the pass is made.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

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
// One rounding that a sum goes through before it is stored: it is multiplied by `scale`, and gets
// `term` added, or else the input under the window's anchor, negated if `term` is -0. Either the
// scale is 1 or -1, or the term is -0, so this is exactly one addition or one multiplication.
struct FinishStep {
  float scale;
  float term;
  bool adds_input = false;
};
inline constexpr std::size_t max_finish_steps = 6;

// What a separable pass was made from. A form fixes the order of a line's sum, and is known by the
// function that says which weights it fits. A form that is null is left open.
struct SeparableSpec {
  using Form = bool (*)(const Weights&);

  Slides slides;
  Lines lines;
  Form down_form = nullptr;
  Form across_form = nullptr;
  std::vector<FinishStep> finish = {};  // Only some forms of f32 take any.
  std::int64_t down_anchor = 0;         // In taps, like the next.
  std::int64_t across_anchor = 0;
};
// Nothing, unless the lines have 3, 5 or 7 taps, in one of the usual forms.
std::optional<Pass> separable_pass(DType dtype, const SeparableSpec& spec);

// Nothing, unless the weights are a centre and an equal pair beside it on each of 2 or 3 axes.
std::optional<Pass> star_pass(DType dtype, const Slides& slides, const Weights& weights);

// Any weights. Outputs along `row_axis`, which rolls or is -1, share their loads.
Pass taps_pass(DType dtype, const Slides& slides, const Weights& weights, int row_axis);

}  // namespace mullion::detail
