// Repeats a reshape on a tensor whose extents have changed.
//
// A reshape falls into runs of axes that hold the same number of elements before and after it:
//
//   [1, 12, 20, 30] -> [1, 3, 4, 600]   is   (1) -> (1),  (12) -> (3, 4),  (20, 30) -> (600)
//
// A run whose input has not changed keeps its result. In any other, the change goes to one axis of
// the result, or the run undoes an earlier one and gets back the extents that that one took.
#pragma once

#include <map>

#include "mullion/interop/onnx/lowering.h"

namespace mullion::detail::importer {

class Regrouper {
 public:
  // What `input` becomes, given that `old_input` became `old_output`. `open` is the axis of the
  // result that the model left as -1, if it is one. Throws if nothing says where the change goes.
  Shape regroup(const Shape& old_input, const Shape& input, const Shape& old_output, int open);

 private:
  Integers regroup_run(const Integers& old_input, const Integers& input, Integers output, int open);

  std::map<Integers, Integers> merged_;  // The runs of several axes so far, by their old extents.
};

}  // namespace mullion::detail::importer
