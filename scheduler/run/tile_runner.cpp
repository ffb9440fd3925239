#include "mullion/scheduler/run/tile_runner.h"

#include <algorithm>

#include "mullion/core/detail/walk.h"

namespace mullion::detail {
namespace {

// An image has nine kinds of tile: its corners, its edges and its interior.
constexpr std::int64_t recordings_per_step = 12;
// Steps this far apart share theirs, so that a long plan's executor stays small.
constexpr int steps_with_recordings = 16;

std::size_t recordings_of(const Step& step) {
  return std::get<TiledStep>(step.work).slide_axis >= 0 ? 1
                                                        : std::min(step.tiles, recordings_per_step);
}

// Tiles in the order in which they run: row-major, but with the slide axis innermost.
class TileOrder {
 public:
  TileOrder(const TileGrid& grid, std::int64_t position) : grid_(grid), tile_(grid.counts) {
    any_axis([&](int axis) {
      tile_[axis] = position == 0 ? 0 : position % grid.counts[axis];
      position = position == 0 ? 0 : position / grid.counts[axis];
      return false;
    });
  }

  const Index& tile() const { return tile_; }
  void advance() {
    any_axis([&](int axis) {
      if (++tile_[axis] < grid_.counts[axis]) return true;
      tile_[axis] = 0;
      return false;
    });
  }

 private:
  template <class Visit>
  void any_axis(const Visit& visit) {
    if (grid_.slide_axis >= 0 && visit(grid_.slide_axis)) return;
    for (int axis = tile_.rank() - 1; axis >= 0; --axis) {
      if (axis != grid_.slide_axis && visit(axis)) return;
    }
  }

  const TileGrid& grid_;
  Index tile_;
};

Recording* least_used(std::span<Recording> recordings) {
  return &*std::min_element(recordings.begin(), recordings.end(),
                            [](const auto& a, const auto& b) { return a.last_used < b.last_used; });
}

void replay(const Recording& recording, const TiledStep& step, int index, const Worker& worker,
            Lookahead& lookahead) {
  Observer* observer = worker.options.observer;
  const Nest* copies = recording.copies.data();
  std::size_t copied = 0;
  std::size_t called = 0;
  for (int k = 0; k < std::ssize(step.stages); ++k) {
    const Recording::Stage& stage = recording.stages[k];
    const Node& node = *step.stages[k].node;
    while (called < stage.calls) {
      const auto& [copies_before, call] = recording.calls[called++];
      while (copied < copies_before) copies[copied++].run();
      worker.call(node, std::get<Compute>(node.body).kernel, call);
    }
    while (copied < stage.copies) copies[copied++].run();
    if (step.fetches_ahead) lookahead.catch_up(step.stages[k].work_done / step.fetch_work);
    if (observer != nullptr) observer->stage_end(index, worker.slot, k);
  }
}

}  // namespace

// A part binds each step anew, so its recordings last no longer than the step.
std::vector<Recording>& TileRunner::recordings_for(const PlanData& plan, int step) {
  return recordings_[plan.for_parts ? 0 : step % steps_with_recordings];
}

void TileRunner::reserve(const PlanData& plan, int index) {
  const Step& step = plan.steps[index];
  const TiledStep& tiled = std::get<TiledStep>(step.work);
  recorder_.reserve(tiled);
  ahead_.reserve(tiled);
  recordings_.resize(steps_with_recordings);
  std::vector<Recording>& recordings = recordings_for(plan, index);
  const std::size_t count = recordings_of(step);
  recordings.resize(std::max(recordings.size(), count));
  for (std::size_t k = 0; k < count; ++k) recordings[k].reserve(tiled);
}

void TileRunner::reserve(const Step& step, BoxRecordings& kept) {
  recorder_.reserve(std::get<TiledStep>(step.work));
  for (Recording& recording : kept.recordings) recording.reserve(std::get<TiledStep>(step.work));
}

void TileRunner::run(const BoundStep& bound, const Worker& worker, const Box& box,
                     BoxRecordings& kept) {
  const Index corner = corner_of(box);
  const Shape shape = shape_of(box);
  for (std::size_t k = 0; k < BoxRecordings::count; ++k) {
    Recording& recording = kept.recordings[k];
    if (recording.stamp != bound.stamp() || kept.shapes[k] != shape ||
        !recording.range.holds(corner))
      continue;
    recording.last_used = ++clock_;
    recording.move_to(corner, bound.views().data());
    return replay(recording, std::get<TiledStep>(bound.step().work), bound.index(), worker,
                  ahead_.lookahead());
  }
  Recording* recording = least_used(kept.recordings);
  recording->last_used = ++clock_;
  kept.shapes[recording - kept.recordings.data()] = shape;
  recorder_.run(bound, worker, box, ahead_.lookahead(), *recording);
}

void TileRunner::run(const BoundStep& bound, const Worker& worker, Interval tiles, bool resumes) {
  const TiledStep& step = std::get<TiledStep>(bound.step().work);
  const std::span recordings(recordings_for(worker.plan, bound.index()).data(),
                             recordings_of(bound.step()));
  Observer* observer = worker.options.observer;
  Recording* recording = recordings.data();
  TileOrder order(bound.grid(), tiles.lo);
  for (std::int64_t position = tiles.lo; position < tiles.hi && worker.may_go_on(); ++position) {
    const Index tile = order.tile();
    if (position + 1 < bound.tiles()) order.advance();
    if (step.fetches_ahead) ahead_.aim(bound, tile, order.tile());
    const bool follows =
        step.slide_axis >= 0 && (resumes || position > tiles.lo) && tile[step.slide_axis] > 0;
    const bool streams = bound.step().streams(position);
    const auto holds = [&](const Recording& candidate) {
      return candidate.stamp == bound.stamp() && candidate.streams == streams &&
             candidate.range.holds(tile);
    };
    if (observer != nullptr) observer->tile_begin(bound.index(), worker.slot, position);
    if (!holds(*recording)) {
      const auto found = std::find_if(recordings.begin(), recordings.end(), holds);
      recording = found != recordings.end() ? &*found : least_used(recordings);
    }
    // A sliding tile's recording also counts on what the tile before left in scratch.
    if (holds(*recording) && (follows || step.slide_axis < 0)) {
      recording->move_to(tile, bound.views().data());
      replay(*recording, step, bound.index(), worker, ahead_.lookahead());
    } else {
      recording->streams = streams;
      recorder_.run(bound, worker, tile, follows, ahead_.lookahead(), *recording);
    }
    recording->last_used = ++clock_;
    if (observer != nullptr) observer->tile_end(bound.index(), worker.slot, position);
  }
}

}  // namespace mullion::detail
