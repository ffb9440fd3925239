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

// Writes the ghosts that repeat no element. `tensor` is all of one, with room for them around it.
void fill_ghosts(const Ghosts& ghosts, const AnyView& tensor);

// Writes the others. It keeps its two views, since making them takes longer than most copies.
class GhostWriter {
 public:
  // Those that repeat an element of `box`, which may reach past the tensor's end.
  void refresh(const Ghosts& ghosts, const AnyView& tensor, const Box& box);

 private:
  void mirror_from(const Ghosts& ghosts, const AnyView& tensor, int first);

  AnyView to_;
  AnyView from_;
};

}  // namespace mullion::detail
