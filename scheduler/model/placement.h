// Where a stored tensor lives. A root is a block of memory with strides of its own, which for the
// caller's tensors are not known until a run. A placement is a view of a root, in terms of the
// root's axes, so that it can be worked out at plan time and holds for any strides.
//
// For example, y[i, j] = x[2 + 2j, i] is a transposed slice of the root x. Its origin is (2, 0).
// Its first axis takes steps of 1 along the root's axis 1, and its second takes steps of 2 along
// axis 0. If a run binds x with the strides (10, 1), `resolve` finds y 20 elements on, with the
// strides (1, 20).
#pragma once

#include <cstdint>
#include <optional>

#include "mullion/core/view.h"
#include "mullion/scheduler/plan_options.h"
#include "mullion/windows/detail/index_map.h"

namespace mullion::detail {

struct Root {
  enum class Kind : std::uint8_t {
    input,
    output,
    constant,
    workspace,
    offset,  // A dynamic slice: a part of another root, found during the run.
  };

  Kind kind = Kind::workspace;
  int tensor = -1;
  int binding = -1;  // Of an input or an output.
  Box box;
  // What is known of its strides. A workspace root is dense until a pitch is chosen for it.
  Layout layout = Layout::dense;
  bool needs_dense = false;  // A placement merges its axes.
  int owner = -1;            // Whose lifetime it counts towards: itself, unless it is an offset.
  int home = -1;             // Whose memory it uses: itself, unless an op works in place.
  int taken_from = -1;       // The donated input whose memory an output may be.
  Index strides;             // Of a workspace root, like the next.
  std::int64_t offset = 0;
};

struct Placement {
  int root = -1;
  Box box;       // In the tensor's coordinates.
  Index origin;  // The root's index of the box's corner.
  PerAxis<Piece::Axis> axes;
};

Placement whole_root(int index, const Root& root);

// What `piece` reads of a source, as a placement of the piece's box.
Placement view_through(const Placement& source, const Piece& piece);

// The same elements, in row-major order, as `box`. Nothing if the strides do not allow it. Sets the
// root's `needs_dense` if they do only while it stays dense.
std::optional<Placement> reshaped(const Placement& placement, const Box& box, Root& root);

// Where a source must lie so that `piece` has nothing to copy, if the piece reads each element of
// `source_box` exactly once. `target` is in the coordinates of the piece's box.
std::optional<Placement> slot_of(const Placement& target, const Piece& piece, const Box& source_box,
                                 Root& root);

// The stride of a placement's axis, if its root is dense.
std::int64_t dense_stride(Piece::Axis axis, const Root& root);

// Whether the last axis has stride 1 in any memory that keeps the root's layout.
bool has_unit_stride(const Placement& placement, const Root& root);

// Points `view` at the placement, given its root's memory. The view keeps its type.
void resolve(const Placement& placement, const AnyView& root, AnyView& view);

}  // namespace mullion::detail
