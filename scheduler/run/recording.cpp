#include "mullion/scheduler/run/recording.h"

#include <algorithm>
#include <cstring>

#include "mullion/core/detail/view_access.h"

namespace mullion::detail {
namespace {

// A tile that makes more copies than this is recorded anew each time, which costs little beside
// them.
constexpr std::size_t max_copies = 256;

std::size_t count_pieces(const IndexMap& map) {
  std::size_t all = 0;
  for (const Product& product : map.products) {
    std::size_t pieces = 1;
    for (const MapAxis& axis : product.axes)
      pieces = std::min(pieces * axis.runs.size(), max_copies);
    all += pieces;
  }
  return all;
}

std::size_t count_copies(const TiledStep& step) {
  std::size_t copies = 0;
  for (const Stage& stage : step.stages) {
    if (const auto* move = std::get_if<Move>(&stage.node->body))
      copies += count_pieces(move->maps[0]);
    for (const Operand& operand : stage.inputs) {
      const std::size_t pieces =
          operand.border ? count_pieces(operand.border->map) : operand.staging.reserved();
      copies += stage.parts == 1 ? pieces : 2 * pieces + stage.parts;
    }
    for (const int output : stage.outputs) {
      copies += stage.slides ? 4 : stage.sink && step.values[output].scratch.reserved();
    }
  }
  return std::min(copies, max_copies);
}

}  // namespace

void Recording::reserve(const TiledStep& step) {
  std::size_t most_calls = 0;
  std::size_t most_views = 0;
  for (const detail::Stage& stage : step.stages) {
    most_calls += stage.parts;
    most_views += stage.parts * (stage.inputs.size() + stage.outputs.size());
  }
  stages.reserve(step.stages.size());
  calls.reserve(most_calls);
  views.reserve(most_views);
  copies.reserve(count_copies(step));
  pointers.reserve(views.capacity() + 2 * copies.capacity());
  intervals.reserve((views.capacity() + calls.capacity()) * max_rank);
}

void Recording::clear() {
  stamp = 0;
  stages.clear();
  calls.clear();
  views.clear();
  copies.clear();
  pointers.clear();
  intervals.clear();
}

void Recording::move_to(const Index& tile, const AnyView* places) {
  std::int64_t tiles[max_rank];
  const int rank = tile.rank();
  for (int axis = 0; axis < rank; ++axis) tiles[axis] = tile[axis] - range.tile()[axis];
  for (const auto& [field, offset, anchor] : pointers) {
    std::int64_t bytes = offset;
    for (int axis = 0; axis < rank; ++axis) bytes += tiles[axis] * anchor.tile_bytes[axis];
    const std::byte* pointer = ViewAccess::bytes(places[anchor.place]) + bytes;
    std::memcpy(field, &pointer, sizeof pointer);
  }
  for (const auto& [field, span] : intervals) *field = span.after(tiles[span.tile_axis]);
}

}  // namespace mullion::detail
