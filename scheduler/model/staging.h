// Whether a kernel can use memory where it lies, or needs a copy of it in scratch.
//
// The rule is one, but it is asked with more and more knowledge: by pricing, before tensors have
// places; by the planner, which reserves scratch if any tile may need it; and by a run, for one
// tile and the caller's real strides. What is not known yet counts as not holding.
#pragma once

#include "mullion/core/detail/alignment.h"

namespace mullion::detail {

// What holds of the memory, for the box that is touched.
struct Fit {
  bool inside = true;  // It has all of the box.
  bool unit_rows = false;
  bool aligned = false;
};

inline bool is_staged(bool needs_unit_rows, Alignment needed, Fit fit) {
  return !fit.inside || (needs_unit_rows && !fit.unit_rows) || (needed.bytes > 0 && !fit.aligned);
}

}  // namespace mullion::detail
