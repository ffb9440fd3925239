// Ghost cells: padding around a loop's own buffers that holds a border, so that kernels read it in
// place. Each is written together with the element that it repeats, so it needs no order of its
// own.
#pragma once

#include "mullion/core/view.h"
#include "mullion/windows/detail/node.h"

namespace mullion::detail {

struct Ghosts {
  Padding widths;  // Each less than its axis's extent. None, or of the tensor's rank.
  Access border;   // Only its modes and its fill count.
};

// `tensor` is all of one, with room for the ghosts around it.
//
// Writes those that repeat no element.
void fill_ghosts(const Ghosts& ghosts, const AnyView& tensor);
// Writes those that repeat an element of `box`.
void refresh_ghosts(const Ghosts& ghosts, const AnyView& tensor, const Box& box);

}  // namespace mullion::detail
