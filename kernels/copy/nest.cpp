#include "mullion/kernels/copy/nest.h"

#include <cstdlib>

#include "mullion/kernels/copy/rows.h"

namespace mullion::detail {
namespace {

void run_planes(const Nest& nest, std::byte* to, const std::byte* from) {
  for_each_position(nest, 2, to, from,
                    [&](std::byte* t, const std::byte* f) { nest.plane(nest, t, f); });
}

}  // namespace

std::int64_t row_bytes_of(const AnyView& view) {
  if (view.rank() == 0) return 0;
  const int last = view.rank() - 1;
  const std::int64_t step = std::abs(view.strides()[last]);
  std::int64_t length = view.box()[last].extent();
  if (step == 1) {
    for (int axis = last - 1; axis >= 0; --axis) {
      const std::int64_t extent = view.box()[axis].extent();
      if (extent > 1 && std::abs(view.strides()[axis]) != length) break;
      length *= extent;
    }
    return length * size_of(view.dtype());
  }
  const std::int64_t span = (length - 1) * step + 1;
  for (int axis = 0; axis < last; ++axis) {
    // Rows that interleave say nothing about the gaps of the axis that runs through them.
    if (view.box()[axis].extent() > 1 && std::abs(view.strides()[axis]) < span) return 0;
  }
  return span * size_of(view.dtype());
}

void sort_loops(Nest& nest) {
  int kept = 0;
  for (int k = 0; k < nest.rank; ++k) {
    Nest::Loop loop = nest.loops[k];
    if (loop.count == 1 || loop.to == 0) continue;
    if (loop.to < 0) {
      nest.to += (loop.count - 1) * loop.to;
      nest.from += (loop.count - 1) * loop.from;
      loop = {loop.count, -loop.to, -loop.from};
    }
    int at = kept++;
    for (; at > 0 && nest.loops[at - 1].to > loop.to; --at) nest.loops[at] = nest.loops[at - 1];
    nest.loops[at] = loop;
  }
  nest.rank = kept;
}

void merge_loops(Nest& nest) {
  int kept = 0;
  for (int k = 0; k < nest.rank; ++k) {
    const Nest::Loop loop = nest.loops[k];
    if (kept == 0 && loop.to == nest.width && (is_fill(nest) || loop.from == nest.width)) {
      nest.width *= loop.count;
    } else if (kept > 0 && continues(nest.loops[kept - 1], loop)) {
      nest.loops[kept - 1].count *= loop.count;
    } else {
      nest.loops[kept++] = loop;
    }
  }
  nest.rank = kept;
}

void choose_functions(Nest& nest) {
  for (int k = nest.rank; k < 2; ++k) nest.loops[k] = {1, 0, 0};
  nest.plane = row_function(nest);
  nest.loop = nest.rank > 2 ? run_planes : nest.plane;
}

}  // namespace mullion::detail
