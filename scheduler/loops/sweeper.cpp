#include "mullion/scheduler/loops/sweeper.h"

#include <algorithm>
#include <utility>

#include "mullion/scheduler/detail/plan_access.h"

namespace mullion::detail {
namespace {

// Visits the parts of a box that are no larger than `tile`.
template <class Visit>
void for_each_tile(const Box& box, const Shape& tile, const Visit& visit) {
  Box part = box;
  for (int a = 0; a < box.rank(); ++a) part[a].hi = std::min(box[a].hi, box[a].lo + tile[a]);
  for (int axis = 0; axis >= 0;) {
    visit(part);
    for (axis = box.rank() - 1; axis >= 0; --axis) {
      const bool wraps = part[axis].hi == box[axis].hi;
      const std::int64_t lo = wraps ? box[axis].lo : part[axis].hi;
      part[axis] = {lo, std::min(box[axis].hi, lo + tile[axis])};
      if (!wraps) break;
    }
  }
}

bool overruns(const Step& step) {
  const std::vector<Stage>& stages = std::get<TiledStep>(step.work).stages;
  return std::any_of(stages.begin(), stages.end(), [](const Stage& stage) {
    const auto* compute = std::get_if<Compute>(&stage.node->body);
    return compute != nullptr && !contains(box_of(compute->domain), stage.window);
  });
}

Surround surround_of(const History& history, const LoopMemory::Version& version) {
  return version.is_own ? Surround{history.ghosts.widths, &history.ghosts.border} : Surround{};
}

}  // namespace

Sweeper::Sweeper(const LoopPlan& loop, std::span<std::byte> workspace)
    : loop_(loop),
      blocking_(loop.blocking.value()),
      plan_(PlanAccess::data(loop.step)),
      scratch_(workspace.subspan(plan_.tensor_bytes * loop.tensor_sets)),
      phases_(phases_of(blocking_.axes)),
      slots_(blocking_.threads) {
  dealer_.reserve(blocking_.threads);
  std::fill(scratch_.begin(), scratch_.end(), std::byte{});
  overruns_ = std::any_of(plan_.steps.begin(), plan_.steps.end(), overruns);
  for (int time = 0; time < blocking_.steps; ++time) {
    Binder& binder = binders_.emplace_back(
        plan_, workspace.subspan(time % loop.tensor_sets * plan_.tensor_bytes));
    for (int step = 0; step < std::ssize(plan_.steps); ++step) {
      if (!loop.aside[step]) skewed_.push_back(levels_.size());
      levels_.push_back({BoundStep(plan_, step, binder)});
      levels_.back().ghosted.reserve(loop.histories.size());
    }
  }
  for (Slot& slot : slots_) {
    for (const Node* node : plan_.stateful)
      slot.states.push_back(std::get<Compute>(node->body).kernel.options.make_state());
    slot.recordings.resize(levels_.size());
    for (std::size_t k = 0; k < levels_.size(); ++k)
      slot.runner.reserve(levels_[k].step.step(), slot.recordings[k]);
  }
}

void Sweeper::run(const LoopMemory& memory, std::int64_t done, int steps,
                  const RunOptions& options) {
  for (int time = 0; time < steps; ++time) bind(memory, done + time, time);
  options_ = &options;
  for (std::size_t level = 0; level < steps * plan_.steps.size(); ++level) {
    const BoundStep& bound = levels_[level].step;
    if (loop_.aside[bound.index()]) run_box(level, bound.grid().window, worker(0));
  }
  level_count_ = steps * static_cast<int>(skewed_.size()) / blocking_.steps;
  const std::size_t phases = level_count_ > 1 ? phases_.size() : 1;  // One level has no seams.
  for (const std::vector<Index>& tasks : std::span(phases_).first(phases)) {
    dealer_.share(std::ssize(tasks), blocking_.threads,
                  [this, &tasks](int slot, std::int64_t task, bool /*resumes*/) {
                    run_task(tasks[task], worker(slot));
                  });
  }
}

// Nothing is written unless it has changed, since other threads have it in their caches.
void Sweeper::bind(const LoopMemory& memory, std::int64_t done, int time) {
  Binder& binder = binders_[time];
  const std::size_t inputs = plan_.inputs.size();
  bool changed = false;
  for (std::size_t k = loop_.iteration().states(); k < inputs; ++k)
    changed |= binder.assume(k, memory.operands[k], {});
  for (std::size_t k = 0; k < loop_.histories.size(); ++k) {
    const History& history = loop_.histories[k];
    for (int age = 0; age < history.ages(); ++age) {
      const LoopMemory::Version version = memory.version(history, done - age);
      changed |= binder.assume(history.states[age], version.view, surround_of(history, version));
    }
    // Padding is withheld from a kernel that would overrun into the ghosts.
    const LoopMemory::Version next = memory.version(history, done + 1);
    changed |=
        binder.assume(inputs + k, next.view, overruns_ ? Surround{} : surround_of(history, next));
  }
  if (!changed) return;
  for (Level& level : std::span(levels_).subspan(time * plan_.steps.size(), plan_.steps.size())) {
    level.step.prepare();
    level.ghosted.clear();
    for (std::size_t k = 0; k < loop_.histories.size(); ++k) {
      const LoopMemory::Version next = memory.version(loop_.histories[k], done + 1);
      if (next.is_own && writes_root(level.step.step(), plan_.outputs[k].root))
        level.ghosted.emplace_back(&loop_.histories[k], next.view);
    }
  }
}

Worker Sweeper::worker(int slot) const {
  std::byte* scratch = scratch_.data() + slot * plan_.least_scratch_bytes;
  return {plan_, *options_, dealer_.failed(), slot, scratch, slots_[slot].states};
}

void Sweeper::run_task(const Index& task, const Worker& worker) {
  for_each_box(blocking_.axes, blocking_.front, task, level_count_,
               [&](int level, const Box& box) { run_box(skewed_[level], box, worker); });
}

void Sweeper::run_box(std::size_t level, const Box& box, const Worker& worker) {
  const BoundStep& bound = levels_[level].step;
  const TiledStep& step = std::get<TiledStep>(bound.step().work);
  const Box own = intersect(box, step.window);
  if (is_empty(own) || !worker.may_go_on()) return;
  Slot& slot = slots_[worker.slot];
  for_each_tile(own, step.tile, [&](const Box& tile) {
    slot.runner.run(bound, worker, tile, slot.recordings[level]);
  });
  for (const auto& [history, view] : levels_[level].ghosted)
    slot.ghosts.refresh(history->ghosts, view, own);
}

}  // namespace mullion::detail
