#include "mullion/kernels/copy/transpose.h"

#include <algorithm>

#include "mullion/core/detail/math.h"
#include "mullion/kernels/copy/nest.h"
#include "mullion/kernels/copy/panels.h"

namespace mullion::detail {
namespace {

bool lines_are_in_step(const Nest& nest) {
  std::int64_t steps = nest.loops[1].to;
  for (int j = 0; nest.to_lines != nullptr && j < nest.loops[1].count; ++j)
    steps |= nest.to_lines[j];
  return steps % cache_line == 0;
}

// Enough for long reads of each source line, and few enough that the target lines which a strip
// leaves unfinished stay in the cache or the stage.
std::int64_t columns_in_patch(const Patch& plane) {
  const std::int64_t bytes = !plane.streaming ? 512 : plane.in_step ? 2048 : 1024;
  const std::int64_t most =
      plane.streaming && !plane.in_step ? stage_capacity(plane.width) - 16 : bytes;
  return std::max<std::int64_t>(round_down(std::min(bytes / plane.width, most), 16), 16);
}

void run_patches(const Nest& nest, const Patch& plane, PatchLoop loop) {
  const std::int64_t usual = columns_in_patch(plane);
  Patch patch = plane;
  for_each_position(
      nest, 2, plane.to.base, plane.from.base, [&](std::byte* to, const std::byte* from) {
        for (std::int64_t column = 0; column < plane.columns; column += patch.columns) {
          // The last patch takes in a short remainder.
          const std::int64_t left = plane.columns - column;
          patch.columns = left < usual + 16 ? left : usual;
          patch.to = ByteLines<std::byte>{to, plane.to.stride, plane.to.offsets}.moved(column, 0);
          patch.from.base = from + column * plane.width;
          const bool ends_plane = patch.columns == left && nest.rank > 2;
          patch.next_from =
              ends_plane ? nest.loops[2].from - column * plane.width : patch.columns * plane.width;
          loop(patch);
        }
      });
}

}  // namespace

void run_transposition(const Nest& nest, std::byte* to, const std::byte* from) {
  const Nest::Loop& rows = nest.loops[0];
  const Nest::Loop& columns = nest.loops[1];
  Patch plane{{to, columns.to, nest.to_lines},
              {from, rows.from, nest.from_lines},
              rows.count,
              columns.count,
              nest.width,
              nest.streaming,
              nest.streaming && lines_are_in_step(nest)};
  const PatchLoop loop = channel_loop(nest.width, rows, columns);
  if (loop == nullptr) {
    if (!run_in_panels(nest, plane))
      run_patches(nest, plane, strip_loop(nest.width, rows, columns));
    return;
  }
  if (nest.rank > 2) plane.planes = nest.loops[2];
  for_each_position(nest, 3, to, from, [&](std::byte* t, const std::byte* f) {
    plane.to.base = t;
    plane.from.base = f;
    loop(plane);
  });
}

}  // namespace mullion::detail
