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

  // Call before any tile if a binding has changed, and in every run if the step depends on the
  // starts of a dynamic op, which it reads. Returns how many tiles there are to run.
  std::int64_t prepare();
  // Of a copy step.
  void copy(const Worker& worker, Interval tiles) const;

  const Step& step() const { return *step_; }
  int index() const { return index_; }
  std::span<const AnyView> views() const { return views_; }  // One for each place.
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
  Binder* binder_;
  int index_;
  bool aligns_ = false;  // What is staged depends on addresses.
  std::uint64_t layout_ = 0;
  std::uint64_t stamp_;
  std::vector<Address> addresses_;
  std::vector<AnyView> views_;
  CopyJob::StatePtr state_;
};

}  // namespace mullion::detail
