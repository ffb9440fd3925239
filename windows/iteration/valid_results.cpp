// Validity through a loop: the body's own walk, step after step.
//
// Regions soon stop changing. With defined borders they stay whole or grow to be, and with an
// undefined one they shrink until nothing is left. Where the loop may end after any step, each
// step's regions are cut down to those of the step before, so that they hold for every ending. The
// same is done once half the effort is spent, since it also settles states that take turns.
#include <algorithm>

#include "mullion/core/detail/grid.h"
#include "mullion/windows/detail/validity.h"
#include "mullion/windows/iteration/iteration.h"

namespace mullion::detail {
namespace {

class LoopValidity {
 public:
  LoopValidity(const Iteration& iteration, std::span<const Region> operands, std::int64_t& effort)
      : iteration_(iteration),
        inputs_(operands.begin(), operands.begin() + std::ssize(iteration.body.inputs)),
        effort_(effort),
        known_(iteration.count || operands.back().is_all()) {}

  std::vector<Region> results() && {
    walk();
    inputs_.resize(iteration_.states());
    if (iteration_.tests()) inputs_.push_back(Region::all({}));
    for (Region& region : inputs_) {
      region = RegionAccess::exact_if(exact_, known_ ? region : Region::none(region.shape()));
    }
    return std::move(inputs_);
  }

 private:
  void walk() {
    const std::int64_t reserve = effort_ / 2;
    for (std::int64_t done = 0; known_ && done < iteration_.count.value_or(INT64_MAX); ++done) {
      const bool may_end = !iteration_.count || (iteration_.tests() && done >= iteration_.every);
      const bool narrows = may_end || (effort_ < reserve && done > 0);
      exact_ = exact_ && (!narrows || (!iteration_.count && !iteration_.tests() && effort_ > 0));
      const bool changed = step(narrows, done + 1 >= iteration_.every);
      if (!changed) break;
      if (effort_ < 0) known_ = exact_ = false;
    }
  }

  // Returns whether any region has changed.
  bool step(bool narrows, bool tested) {
    const GraphLists& body = iteration_.body;
    effort_ -= std::ssize(body.tensors);
    const std::vector<Region> valid = propagate_validity(body, inputs_, effort_);
    bool changed = false;
    for (int k = 0; k < iteration_.states(); ++k) {
      const Region next = narrows ? valid[body.outputs[k]] & inputs_[k] : valid[body.outputs[k]];
      changed |= !(next == inputs_[k]);
      inputs_[k] = next;
    }
    // A condition that reads garbage ends the loop at any time.
    const bool is_ever_tested = iteration_.count.value_or(INT64_MAX) >= iteration_.every;
    if (iteration_.tests() && is_ever_tested && (tested || !changed)) {
      known_ = valid[iteration_.until].is_all();
    }
    return changed;
  }

  const Iteration& iteration_;
  std::vector<Region> inputs_;  // Of the body, in the next step.
  std::int64_t& effort_;
  bool known_;  // If not, nothing is valid.
  bool exact_ = true;
};

}  // namespace

std::vector<Region> valid_results(const Iteration& iteration, std::span<const Region> operands,
                                  std::int64_t& effort) {
  return LoopValidity(iteration, operands, effort).results();
}

}  // namespace mullion::detail
