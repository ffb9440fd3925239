#include "mullion/scheduler/loops/loop_runner.h"

#include <algorithm>
#include <cstring>

#include "mullion/core/detail/text.h"
#include "mullion/core/detail/view_access.h"
#include "mullion/scheduler/detail/plan_access.h"
#include "mullion/scheduler/loops/sweeper.h"

namespace mullion::detail {

std::int64_t count_of_steps(const AnyView& view, std::string_view loop) {
  std::uint64_t bits = 0;
  std::memcpy(&bits, view.data(), size_of(view.dtype()));
  bits = extended(bits, view.dtype());
  const auto count = static_cast<std::int64_t>(bits);
  if (count >= 0) return count;
  fail(ErrorCode::invalid_argument, loop, ": the count must be from 0 to ", INT64_MAX, ", but is ",
       is_signed(view.dtype()) ? text(count) : text(bits));
}

LoopRunner::LoopRunner(const LoopPlan& plan, std::byte* workspace)
    : plan_(plan), iteration_(plan.iteration()) {
  const GraphLists& body = iteration_.body;
  const auto add_view = [&](int id) {
    views_.emplace_back(static_cast<void*>(this), body.tensors[id].type, body.tensors[id].shape);
  };
  std::for_each(body.inputs.begin(), body.inputs.end(), add_view);
  views_.resize(plan.node->inputs.size());
  std::for_each(body.outputs.begin(), body.outputs.end(), add_view);
  views_.resize(plan.node->inputs.size() + plan.node->outputs.size());
  memory_ = {std::span(views_).first(plan.node->inputs.size()),
             std::span(views_).last(plan.node->outputs.size()), workspace};

  const std::span<std::byte> rest(workspace + plan.body_offset, workspace + plan.workspace_bytes);
  if (plan.blocking) {
    sweeper_ = std::make_unique<Sweeper>(plan, rest);
  } else {
    step_.emplace(plan.step, rest);
  }
  inputs_.resize(body.inputs.size());
  outputs_.resize(plan.histories.size());
  if (!plan.tested_step) return;
  tested_step_.emplace(*plan.tested_step, rest);
  outputs_.emplace_back(static_cast<void*>(&holds_), DType::boolean,
                        body.tensors[iteration_.until].shape);
}

LoopRunner::~LoopRunner() = default;

void LoopRunner::run(std::span<const AnyView> views, const RunOptions& options, int step) {
  Observer* observer = options.observer;
  if (observer != nullptr) observer->tile_begin(step, 0, 0);
  take_views(views);
  const std::int64_t count = memory_.last = read_count();
  for (const History& history : plan_.histories) {
    for (int slot = 0; slot < history.own_slots(); ++slot)
      fill_ghosts(history.ghosts, memory_.own_slot(history, slot));
  }
  const RunOptions unobserved{.stop = options.stop};
  const bool has_work = iteration_.tests() || !PlanAccess::data(plan_.step).steps.empty();
  std::int64_t done = has_work ? 0 : count;
  for (holds_ = 0; done < count && holds_ == 0;) {
    if (options.stop.stop_requested()) throw Error(ErrorCode::cancelled, "the run was cancelled");
    const std::int64_t before_test =
        iteration_.tests() ? iteration_.every - 1 - done % iteration_.every : count;
    if (before_test == 0) {
      take_step(*tested_step_, done++, true, unobserved);
    } else {
      done += take_steps(done, std::min(count - done, before_test), unobserved);
    }
    if (observer != nullptr) observer->loop_progress(step, done, count);
  }
  write_results(done);
  if (observer == nullptr) return;
  observer->stage_end(step, 0, 0);
  observer->tile_end(step, 0, 0);
}

// An empty tensor keeps the view that it was given at first, through which nothing is touched.
void LoopRunner::take_views(std::span<const AnyView> views) {
  const AnyView* next = views.data();
  for (AnyView& view : views_) {
    if (!is_empty(view.box())) view = *next++;
  }
}

std::int64_t LoopRunner::read_count() const {
  return iteration_.count ? *iteration_.count : count_of_steps(memory_.operands.back(), plan_.name);
}

// Returns how many it has taken. Sweeps are about equally deep, so that none is a short leftover,
// and go round the ring a whole number of times, so that the next is bound as this one was.
std::int64_t LoopRunner::take_steps(std::int64_t done, std::int64_t wanted,
                                    const RunOptions& options) {
  if (!sweeper_) {
    take_step(*step_, done, false, options);
    return 1;
  }
  const std::int64_t most = std::min<std::int64_t>(wanted, plan_.blocking->steps);
  const std::int64_t even = ceil_div(wanted, ceil_div(wanted, most));
  const std::int64_t steps = std::min(most, round_up(even, plan_.histories[0].slots));
  sweeper_->run(memory_, done, static_cast<int>(steps), options);
  return steps;
}

void LoopRunner::take_step(Executor& executor, std::int64_t done, bool tested,
                           const RunOptions& options) {
  const std::vector<History>& histories = plan_.histories;
  std::copy_n(memory_.operands.begin(), inputs_.size(), inputs_.begin());
  for (std::size_t k = 0; k < histories.size(); ++k) {
    for (int age = 0; age < histories[k].ages(); ++age)
      inputs_[histories[k].states[age]] = memory_.version(histories[k], done - age).view;
    outputs_[k] = memory_.version(histories[k], done + 1).view;
  }
  executor.run(inputs_, std::span(outputs_).first(histories.size() + (tested ? 1 : 0)), options);
  for (std::size_t k = 0; sweeper_ && k < histories.size(); ++k) {
    if (memory_.version(histories[k], done + 1).is_own)
      GhostWriter().refresh(histories[k].ghosts, outputs_[k], outputs_[k].box());
  }
}

// Most are in place already. Any other lies in no result or in that of a greater age; or, if the
// results are the operands, in that of a lesser age.
void LoopRunner::write_results(std::int64_t done) const {
  for (const History& history : plan_.histories) {
    for (int k = 0; k < history.ages(); ++k) {
      const int age = memory_.is_taken_over(history) ? history.ages() - 1 - k : k;
      const AnyView& result = memory_.results[history.states[age]];
      const AnyView version = memory_.version(history, done - age).view;
      if (version.data() != result.data() && !is_empty(result.box()))
        plan_copy(result, version).run();
    }
  }
  if (iteration_.tests()) std::memcpy(ViewAccess::bytes(views_.back()), &done, sizeof done);
}

}  // namespace mullion::detail
