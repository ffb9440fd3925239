#include "mullion/kernels/copy/copy.h"

#include <hwy/cache_control.h>

#include <algorithm>

#include "mullion/kernels/copy/pieces.h"

namespace mullion::detail {
namespace {

bool copies_onto_itself(const Nest& nest) {
  return nest.to == nest.from &&
         std::all_of(nest.loops.begin(), nest.loops.begin() + nest.rank,
                     [](const Nest::Loop& loop) { return loop.to == loop.from; });
}

}  // namespace

void plan_copy(const IndexMap& map, const Box& box, const AnyView& target,
               std::span<const AnyView> sources, CopyOptions options, NestSink& sink) {
  const Destination place{ViewAccess::bytes(target), target.strides(), size_of(target.dtype())};
  for (const Product& product : map.products) {
    for_each_piece(product, box, place, sources, [&](Nest nest) {
      if (options.skip_identity && copies_onto_itself(nest)) return;
      nest.streaming = options.streaming;
      prepare(nest);
      sink.take(nest);
    });
  }
}

Nest plan_copy(const AnyView& to, const AnyView& from, CopyOptions options) {
  const int size = size_of(to.dtype());
  Nest nest;
  nest.to = ViewAccess::bytes(to);
  nest.from = ViewAccess::bytes(from);
  nest.source = 0;
  nest.width = size;
  nest.row_bytes = row_bytes_of(from);
  nest.streaming = options.streaming;
  for (int axis = to.rank() - 1; axis >= 0; --axis) {
    const std::int64_t count = to.box()[axis].extent();
    if (count == 1) continue;
    nest.loops[nest.rank++] = {count, to.strides()[axis] * size, from.strides()[axis] * size};
  }
  prepare(nest);
  return nest;
}

Nest plan_fill(const AnyView& to, std::uint64_t bits, CopyOptions options) {
  const int size = size_of(to.dtype());
  Nest nest;
  nest.to = ViewAccess::bytes(to);
  nest.width = size;
  nest.fill = repeat_element(bits, size);
  nest.streaming = options.streaming;
  for (int axis = to.rank() - 1; axis >= 0; --axis) {
    nest.loops[nest.rank++] = {to.box()[axis].extent(), to.strides()[axis] * size, 0};
  }
  prepare(nest);
  return nest;
}

void store_fence() { hwy::FlushStream(); }

}  // namespace mullion::detail
