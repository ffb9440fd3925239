// What a recording asks of the cache for the next tile. A small tile's data is fetched in bursts
// between stages, and a large one's gradually, by the stencils as they work.
#include <algorithm>
#include <tuple>

#include "mullion/core/detail/walk.h"
#include "mullion/scheduler/run/recorder.h"

namespace mullion::detail {

void Recorder::look_ahead(int index) {
  const TileValue& value = step_->values[index];
  const Bounds& touched = geometry_.value(index).held;
  if (value.place < 0 || value.streaming || !touched.any) return;
  Memory memory = in_place(value.place, touched.box);
  const std::int64_t advance = memory.anchor.tile_bytes[step_->fastest_axis()];
  if (advance == 0) return;
  AnyView& view = memory.view;
  reframe(view, box_at(touched.box));
  const int size = size_of(view.dtype());
  std::int64_t run = size;
  int axis = view.rank() - 1;
  for (; axis >= 0 && (view.box()[axis].extent() == 1 || view.strides()[axis] * size == run);
       --axis) {
    run *= view.box()[axis].extent();
  }
  // Where the tiles overlap, only the new end of each row is asked for.
  const bool overlaps = advance > 0 && advance < run;
  Recording::Lookahead rows{.rows = axis < 0 ? 1 : view.box()[axis].extent(),
                            .pitch = axis < 0 ? 0 : view.strides()[axis] * size,
                            .width = overlaps ? advance : run};
  Box corners = view.box();
  for (int a = std::max(axis, 0); a < view.rank(); ++a) corners[a].hi = corners[a].lo + 1;
  std::vector<Recording::Lookahead>& all = recording_->lookaheads;
  if (volume(corners) > static_cast<std::int64_t>(all.capacity() - all.size())) return;
  for_each_index(corners, [&](const Index& corner) {
    rows.first = address(view, corner) + (overlaps ? run : advance) + cache_line - 1;
    track(&all.emplace_back(rows).first, rows.first, memory.anchor);
  });
}

// Of the largest tensor that the tile reads from memory, the part that is new in the next tile.
void Recorder::look_ahead_gradually() {
  const std::int64_t l2 = worker_->plan.machine.caches.l2;
  int largest = -1;
  std::int64_t most = 0;
  for (int index = 0; index < std::ssize(step_->values); ++index) {
    const TileValue& value = step_->values[index];
    const Bounds& touched = geometry_.value(index).held;
    if (value.place < 0 || value.producer >= 0 || !touched.any) continue;
    const AnyView& stored = bound_->views()[value.place];
    const std::int64_t bytes = volume(box_at(touched.box)) * size_of(stored.dtype());
    if (bytes <= most || bytes > l2 / 2 || volume(stored.box()) <= l2 / size_of(stored.dtype()))
      continue;
    std::tie(largest, most) = std::pair(index, bytes);
  }
  if (largest < 0) return;

  MovingBox box = geometry_.value(largest).held.box;
  Memory memory = in_place(step_->values[largest].place, box);
  if (memory.anchor.tile_bytes[step_->fastest_axis()] == 0) return;
  for (Span& span : box) {
    if (span.tile_axis != step_->fastest_axis() || span.shift <= 0) continue;
    span.at = {std::max(span.at.hi, span.at.lo + span.shift), span.at.hi + span.shift};
  }
  AnyView& view = memory.view;
  reframe(view, box_at(box));
  double work = 0;
  for (int stage = 0; stage < std::ssize(step_->stages); ++stage) {
    Recording::Stage& recorded = recording_->stages[stage];
    if (recorded.kernel == nullptr || !takes_lookahead(*recorded.kernel)) continue;
    recorded.call.state = &recording_->gradual;
    work +=
        static_cast<double>(volume(recorded.call.tile) * size_of(recorded.call.outputs[0].dtype()));
  }
  recording_->gradual = Lookahead(view.box(), view.strides().begin(), size_of(view.dtype()), work);
  recording_->gradual_corner = ViewAccess::bytes(view);
  track(&recording_->gradual_corner, view.data(), memory.anchor);
}

}  // namespace mullion::detail
