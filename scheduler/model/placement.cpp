#include "mullion/scheduler/model/placement.h"

#include <algorithm>
#include <cstdlib>

#include "mullion/core/detail/view_access.h"

namespace mullion::detail {
namespace {

struct Dim {
  std::int64_t extent = 1;
  Piece::Axis along;
};

// The same axis, counted in elements of a dense root.
Piece::Axis flattened(Piece::Axis axis, const Root& root) {
  if (axis.source_axis < 0) return axis;
  for (int a = axis.source_axis + 1; a < root.box.rank(); ++a) axis.step *= root.box[a].extent();
  return {root.box.rank() - 1, axis.step};
}

// Folds `inner` into `outer` if together they walk memory with one stride.
bool merge_dims(Dim& outer, Dim inner, const Root& root, bool& needs_dense) {
  const auto continues = [&] {
    return outer.along.source_axis == inner.along.source_axis &&
           outer.along.step == inner.along.step * inner.extent;
  };
  if (!continues()) {
    if (root.layout != Layout::dense) return false;
    outer.along = flattened(outer.along, root);
    inner.along = flattened(inner.along, root);
    if (!continues()) return false;
    needs_dense = true;
  }
  outer = {outer.extent * inner.extent, inner.along};
  return true;
}

// Regroups `dims`, none of extent 1, into the extents of `placement.box`.
bool regroup(const PerAxis<Dim>& dims, Placement& placement, Root& root) {
  bool needs_dense = false;
  Dim rest;  // What is left of the dims taken so far.
  int next = 0;
  placement.axes = {};
  for (const Interval span : placement.box) {
    const std::int64_t extent = span.extent();
    while (rest.extent % extent != 0) {
      if (rest.extent == 1) {
        rest = dims[next++];
      } else if (!merge_dims(rest, dims[next++], root, needs_dense)) {
        return false;
      }
    }
    rest.extent /= extent;
    placement.axes.push_back(
        extent == 1 ? Piece::Axis{}
                    : Piece::Axis{rest.along.source_axis, rest.along.step * rest.extent});
  }
  root.needs_dense |= needs_dense;
  return true;
}

void advance(Index& origin, Piece::Axis axis, std::int64_t count) {
  if (axis.source_axis >= 0) origin[axis.source_axis] += axis.step * count;
}

}  // namespace

Placement whole_root(int index, const Root& root) {
  Placement placement{index, root.box, {}, {}};
  for (int axis = 0; axis < root.box.rank(); ++axis) {
    placement.origin.push_back(root.box[axis].lo);
    placement.axes.push_back({axis, 1});
  }
  return placement;
}

Placement view_through(const Placement& source, const Piece& piece) {
  Placement view{source.root, piece.box, source.origin, {}};
  for (int axis = 0; axis < source.box.rank(); ++axis) {
    advance(view.origin, source.axes[axis], piece.origin[axis] - source.box[axis].lo);
  }
  for (int axis = 0; axis < piece.box.rank(); ++axis) {
    const auto [from, step] = piece.axes[axis];
    const bool moves = from >= 0 && step != 0 && piece.box[axis].extent() > 1;
    view.axes.push_back(
        moves ? Piece::Axis{source.axes[from].source_axis, source.axes[from].step * step}
              : Piece::Axis{});
  }
  return view;
}

std::optional<Placement> reshaped(const Placement& placement, const Box& box, Root& root) {
  PerAxis<Dim> dims;
  for (int axis = 0; axis < placement.box.rank(); ++axis) {
    const std::int64_t extent = placement.box[axis].extent();
    if (extent > 1) dims.push_back({extent, placement.axes[axis]});
  }
  Placement result{placement.root, box, placement.origin, {}};
  if (!regroup(dims, result, root)) return std::nullopt;
  return result;
}

std::optional<Placement> slot_of(const Placement& target, const Piece& piece, const Box& source_box,
                                 Root& root) {
  if (volume(piece.box) != volume(source_box)) return std::nullopt;
  Placement slot{target.root, source_box, target.origin, {}};
  PerAxis<int> order;  // The piece's axes, as the source's row-major order meets them.
  for (int axis = 0; axis < piece.box.rank(); ++axis) {
    advance(slot.origin, target.axes[axis], piece.box[axis].lo - target.box[axis].lo);
    if (piece.box[axis].extent() == 1) continue;
    if (piece.axes[axis].source_axis < 0) return std::nullopt;
    order.push_back(axis);
  }
  const auto key = [&](int axis) {
    return std::pair(piece.axes[axis].source_axis, -std::abs(piece.axes[axis].step));
  };
  std::stable_sort(order.begin(), order.end(), [&](int a, int b) { return key(a) < key(b); });

  PerAxis<Dim> dims;
  Shape unread = shape_of(source_box);
  for (const int axis : order) {
    const auto [from, step] = piece.axes[axis];
    Dim dim{piece.box[axis].extent(), target.axes[axis]};
    if (unread[from] % dim.extent != 0) return std::nullopt;
    unread[from] /= dim.extent;
    if (std::abs(step) != unread[from]) return std::nullopt;
    if (step < 0) {
      advance(slot.origin, dim.along, dim.extent - 1);
      dim.along.step = -dim.along.step;
    }
    dims.push_back(dim);
  }
  if (!regroup(dims, slot, root)) return std::nullopt;
  return slot;
}

std::int64_t dense_stride(Piece::Axis axis, const Root& root) { return flattened(axis, root).step; }

bool has_unit_stride(const Placement& placement, const Root& root) {
  if (placement.box.rank() == 0 || placement.box.back().extent() == 1) return true;
  if (root.layout == Layout::any) return false;
  Piece::Axis last = placement.axes.back();
  if (root.layout == Layout::dense) last = flattened(last, root);
  return last.source_axis >= 0 && last.source_axis == root.box.rank() - 1 && last.step == 1;
}

void resolve(const Placement& placement, const AnyView& root, AnyView& view) {
  std::int64_t offset = 0;
  for (int axis = 0; axis < root.rank(); ++axis) {
    offset += (placement.origin[axis] - root.box()[axis].lo) * root.strides()[axis];
  }
  Index& strides = ViewAccess::strides(view);
  strides = {};
  for (const auto [axis, step] : placement.axes) {
    strides.push_back(axis < 0 ? 0 : step * root.strides()[axis]);
  }
  if (strides.rank() > 0 && placement.box.back().extent() == 1) strides.back() = 1;
  ViewAccess::data(view) = ViewAccess::bytes(root) + offset * size_of(view.dtype());
  ViewAccess::box(view) = placement.box;
}

}  // namespace mullion::detail
