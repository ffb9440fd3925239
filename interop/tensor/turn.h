// Tensors that are stored with their axes in another order, or reversed: a .npy in Fortran order,
// and a photo that was taken on its side.
#pragma once

#include <memory>

#include "mullion/scheduler/stream.h"

namespace mullion::detail {

struct TurnedAxis {
  int stored = 0;  // The stored axis that it is.
  bool flipped = false;
};
// An entry for each axis of the result, or none to leave the tensor as it is. A quarter turn of an
// image to the right is {{1}, {0, true}, {2}}.
using Turn = PerAxis<TurnedAxis>;

Shape turned_shape(const Shape& stored, const Turn& turn);
// The same memory. The result counts from 0.
AnyView turned_view(const AnyView& stored, const Turn& turn);
// It can be read in any order. If `stored` cannot, that is first copied to the spill folder.
std::unique_ptr<Source> turned_source(std::unique_ptr<Source> stored, const Turn& turn);

}  // namespace mullion::detail
