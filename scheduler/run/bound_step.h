// A step, with its places resolved to one executor's memory.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "mullion/scheduler/run/binder.h"
#include "mullion/scheduler/run/worker.h"

namespace mullion::detail {

class BoundStep {
 public:
  BoundStep(const PlanData& plan, int index, Binder& binder);
  // For parts. It is bound anew for each window that it runs on.
  BoundStep(const PlanData& plan, int index);

  // `boxes` has the memory of each place, as views that do not overlap. A place with none is not
  // touched. The grid must outlive the tiles.
  void bind(const TileGrid& grid, std::span<const std::span<const AnyView>> boxes);

  // Call before any tile if a binding has changed, and in every run if the step depends on the
  // starts of a dynamic op, which it reads. Returns how many tiles there are to run.
  std::int64_t prepare();
  // Of a copy step.
  void copy(const Worker& worker, Interval tiles) const;

  const Step& step() const { return *step_; }
  int index() const { return index_; }
  // Of a tiled step, like the next.
  const TileGrid& grid() const { return *grid_; }
  std::int64_t tiles() const { return tiles_; }
  // One for each place, and then the further ones of places that are held as several boxes.
  std::span<const AnyView> views() const { return views_; }
  bool has_several_views(int place) const { return !more_.empty() && !more_[place].is_empty(); }
  // The view of a place that holds `box`, or else its first.
  int view_with(int place, const Box& box) const;
  // No other step of the executor has it. It changes when more than the views' addresses has.
  std::uint64_t stamp() const { return stamp_; }
  // What a kernel may touch of a place, padding included where that holds the border of `read`.
  Interval usable(int place, int axis, const Access* read) const;

 private:
  struct Address {
    const AnyView* root = nullptr;
    std::int64_t offset = 0;  // In bytes.
    const Surround* surround = nullptr;
  };

  void resolve_places();
  std::int64_t offset_of_starts(const Shape& slack) const;
  std::int64_t prepare_copy(const CopyStep& copy, bool resolved, bool moved);
  void prepare_offset(const OffsetStep& offset);

  const PlanData* plan_;
  const Step* step_;
  Binder* binder_ = nullptr;
  const TileGrid* grid_;
  std::int64_t tiles_;
  int index_;
  bool aligns_ = false;  // What is staged depends on addresses.
  std::uint64_t layout_ = 0;
  std::uint64_t stamp_;
  std::vector<Address> addresses_;
  std::vector<AnyView> views_;
  std::vector<Interval> more_;  // For each place of a part, its further views.
  CopyJob::StatePtr state_;
};

}  // namespace mullion::detail
