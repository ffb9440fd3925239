#include "mullion/scheduler/run/recording.h"

#include <algorithm>
#include <cstring>

#include "mullion/core/detail/view_access.h"

namespace mullion::detail {
namespace {

// A tile that makes more copies than this is recorded anew each time, which costs little beside
// them.
constexpr std::size_t max_copies = 256;
constexpr std::size_t max_lookaheads = 32;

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
      copies += operand.border ? count_pieces(operand.border->map) : operand.staging.reserved();
    }
    for (const int output : stage.outputs) {
      copies += stage.slides ? 4 : stage.sink && step.values[output].scratch.reserved();
    }
  }
  return std::min(copies, max_copies);
}

}  // namespace

void Recording::reserve(const TiledStep& step) {
  stages.resize(std::max(stages.size(), step.stages.size()));
  views.resize(std::max<std::size_t>(views.size(), step.views));
  copies.reserve(count_copies(step));
  lookaheads.reserve(step.prefetches ? max_lookaheads : 0);
  pointers.reserve(views.size() + 2 * copies.capacity() + lookaheads.capacity() + 1);
  intervals.reserve((views.size() + stages.size()) * max_rank);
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
