// A PartExecutor computes a box of a plan's outputs from the boxes of its inputs that
// `Plan::required` names. Borders stay at the tensors' edges, and the bits are those of a whole
// run. Its memory follows the size of the boxes, and not that of the tensors.
//
// mullion.h does not include this header, so that its names cannot clash with a program's own.
#pragma once

#include <memory>

#include "mullion/scheduler/executor.h"

namespace mullion {

class PartExecutor {
 public:
  explicit PartExecutor(const Plan& plan);
  PartExecutor(PartExecutor&&) noexcept;
  PartExecutor& operator=(PartExecutor&&) noexcept;
  ~PartExecutor();

  // Each view's `box()` says which part of its tensor it is; see `AnyView::placed_at` and `crop`.
  // Bindings go by name, or without names in the plan's order. An input may be bound any number of
  // times, as long as its views together hold all that is required. An output that is not bound is
  // not computed. No input is overwritten, and no output may overlap another view.
  //
  // It serves one run at a time, and keeps its memory for the next. Its steps are not those of
  // `Plan::steps()`, so it takes no observer.
  void run(Bindings inputs, Bindings outputs, const RunOptions& options = {});

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace mullion
