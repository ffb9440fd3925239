#include "mullion/scheduler/executor.h"

#include <algorithm>
#include <atomic>
#include <map>

#include "mullion/core/detail/text.h"
#include "mullion/scheduler/checked/crash_trap.h"
#include "mullion/scheduler/detail/plan_access.h"
#include "mullion/scheduler/loops/loop_runner.h"
#include "mullion/scheduler/run/binding_order.h"
#include "mullion/scheduler/run/worker_slot.h"
#include "mullion/scheduler/run/workspace.h"
#include "mullion/scheduler/threads/chunk_dealer.h"

namespace mullion {

using detail::BoundStep;
using detail::Wave;
using detail::Worker;
using detail::Workspace;

namespace {

// Whether the step's addresses depend on the starts of a dynamic op, and so on the run's data.
bool follows_starts(const detail::PlanData& plan, const detail::Step& step) {
  const auto* copy = std::get_if<detail::CopyStep>(&step.work);
  return std::holds_alternative<detail::OffsetStep>(step.work) ||
         (copy != nullptr && copy->slack.rank() > 0) ||
         std::any_of(step.places.begin(), step.places.end(), [&](const detail::Place& place) {
           return plan.roots[plan.roots[place.placement.root].home].kind ==
                  detail::Root::Kind::offset;
         });
}

}  // namespace

class Executor::Impl {
 public:
  Impl(const Plan& plan, std::optional<std::span<std::byte>> memory)
      : owner_(plan),
        plan_(detail::PlanAccess::data(owner_)),
        workspace_(plan_, memory),
        inputs_(plan_, plan_.inputs, "input"),
        outputs_(plan_, plan_.outputs, "output"),
        binder_(plan_, workspace_.bytes()),
        tiles_(plan_.steps.size()),
        first_chunks_(plan_.steps.size()) {
    steps_.reserve(plan_.steps.size());
    for (const Wave& wave : plan_.waves) {
      BoundWave& bound = waves_.emplace_back(BoundWave{&wave, workspace_.slots(wave)});
      if (std::ssize(slots_) < bound.slots) slots_.resize(bound.slots);
      for (int index = wave.first; index < wave.end; ++index) {
        steps_.emplace_back(plan_, index, binder_);
        detail::prepare_slots(plan_, index, std::span(slots_).first(bound.slots));
        add_loop(index, wave);
        bound.dynamic |= follows_starts(plan_, plan_.steps[index]);
      }
    }
    dealer_.reserve(static_cast<int>(slots_.size()));
  }

  void run(const Bindings& inputs, const Bindings& outputs, const RunOptions& options) {
    if (busy_.exchange(true, std::memory_order_acquire)) {
      detail::fail(ErrorCode::invalid_argument,
                   "this executor is already running; give each thread an executor of its own");
    }
    const Leave leave{*this};
    const std::span<const Binding> arranged = inputs_.arrange(inputs);
    if (binder_.bind(arranged, outputs_.arrange(outputs))) prepared_ = false;
    options_ = &options;
    std::optional<detail::CrashHandlers> handlers;
    if (plan_.checked) handlers.emplace();
    for (BoundWave& wave : waves_) {
      if constexpr (Workspace::guarded)
        workspace_.enter_wave(static_cast<int>(&wave - waves_.data()));
      if (!prepared_ || wave.dynamic) prepare(wave);
      if (wave.slots > 1 && wave.tiles > 1) {
        share_wave(*wave.wave, wave.slots);
      } else if (wave.tiles > 0 || options.observer != nullptr) {
        run_wave(*wave.wave);
      }
    }
    prepared_ = true;
    if (plan_.checked) poison_outputs();
  }

 private:
  struct BoundWave {
    const Wave* wave = nullptr;
    int slots = 1;
    bool dynamic = false;    // It must be prepared in every run.
    std::int64_t tiles = 0;  // Of all its steps, in this run.
  };
  struct Leave {
    Impl& executor;

    ~Leave() {
      if constexpr (Workspace::guarded) executor.workspace_.leave();
      executor.binder_.release();
      executor.busy_.store(false, std::memory_order_release);
    }
  };

  void add_loop(int index, const Wave& wave) {
    if (const auto* loop = std::get_if<detail::LoopStep>(&plan_.steps[index].work)) {
      loops_.try_emplace(index, *loop->plan, workspace_.scratch(wave, 0));
    }
  }

  Worker worker(const Wave& wave, int slot) const {
    return {plan_,
            *options_,
            dealer_.failed(),
            slot,
            workspace_.scratch(wave, slot),
            slots_[slot].states};
  }

  void run_tiles(const BoundStep& step, const Wave& wave, const Worker& worker, Interval tiles,
                 bool resumes) {
    if constexpr (Workspace::guarded) workspace_.enter_step(step.step(), wave, worker.slot);
    if (std::holds_alternative<detail::TiledStep>(step.step().work)) {
      slots_[worker.slot].runner.run(step, worker, tiles, resumes);
    } else if (std::holds_alternative<detail::LoopStep>(step.step().work)) {
      loops_.at(step.index()).run(step.views(), worker.options, step.index());
    } else {
      step.copy(worker, tiles);
    }
  }

  void prepare(BoundWave& bound) {
    bound.tiles = 0;
    for (int index = bound.wave->first; index < bound.wave->end; ++index) {
      bound.tiles += tiles_[index] = steps_[index].prepare();
    }
  }

  void run_wave(const Wave& wave) {
    Observer* observer = options_->observer;
    for (int index = wave.first; index < wave.end; ++index) {
      if (observer != nullptr) observer->step_begin(index);
      if (tiles_[index] > 0)
        run_tiles(steps_[index], wave, worker(wave, 0), {0, tiles_[index]}, false);
      if (observer != nullptr) observer->step_end(index);
    }
    if (wave.streaming) detail::store_fence();
  }

  void share_wave(const Wave& wave, int slots) {
    Observer* observer = options_->observer;
    for (int index = wave.first; observer != nullptr && index < wave.end; ++index) {
      observer->step_begin(index);
    }
    dealer_.share(
        number_chunks(wave), slots,
        [this, &wave](int slot, std::int64_t chunk, bool resumes) {
          run_chunk(wave, slot, chunk, resumes);
        },
        [&wave] {
          if (wave.streaming) detail::store_fence();
        });
    for (int index = wave.first; observer != nullptr && index < wave.end; ++index) {
      observer->step_end(index);
    }
  }

  // The chunks of a wave's steps are numbered one after another. Returns how many there are.
  std::int64_t number_chunks(const Wave& wave) {
    std::int64_t chunks = 0;
    for (int index = wave.first; index < wave.end; ++index) {
      first_chunks_[index] = chunks;
      chunks += detail::ceil_div(tiles_[index], plan_.steps[index].chunk);
    }
    return chunks;
  }

  void run_chunk(const Wave& wave, int slot, std::int64_t chunk, bool resumes) {
    const std::int64_t* firsts = first_chunks_.data();
    const auto index = std::upper_bound(firsts + wave.first, firsts + wave.end, chunk) - firsts - 1;
    const std::int64_t size = plan_.steps[index].chunk;
    const std::int64_t lo = (chunk - firsts[index]) * size;
    run_tiles(steps_[index], wave, worker(wave, slot), {lo, std::min(lo + size, tiles_[index])},
              resumes);
  }

  void poison_outputs() {
    for (const detail::Port& port : plan_.outputs) {
      detail::poison_invalid(binder_.root(port.root), plan_.valid[port.tensor]);
    }
  }

  Plan owner_;
  const detail::PlanData& plan_;
  Workspace workspace_;
  detail::BindingOrder inputs_;
  detail::BindingOrder outputs_;
  detail::Binder binder_;
  std::vector<BoundStep> steps_;
  std::vector<std::int64_t> tiles_;  // That each step has in this run.
  std::vector<std::int64_t> first_chunks_;
  std::vector<BoundWave> waves_;
  std::vector<detail::WorkerSlot> slots_;
  std::map<int, detail::LoopRunner> loops_;  // By step.

  bool prepared_ = false;  // Every step is, for the views that are bound.
  const RunOptions* options_ = nullptr;
  std::atomic<bool> busy_ = false;
  detail::ChunkDealer dealer_;
};

Executor::Executor(const Plan& plan) : impl_(std::make_unique<Impl>(plan, std::nullopt)) {}
Executor::Executor(const Plan& plan, std::span<std::byte> workspace)
    : impl_(std::make_unique<Impl>(plan, workspace)) {}
Executor::Executor(Executor&&) noexcept = default;
Executor& Executor::operator=(Executor&&) noexcept = default;
Executor::~Executor() = default;

void Executor::run(Bindings inputs, Bindings outputs, const RunOptions& options) {
  if (impl_ == nullptr) detail::fail(ErrorCode::invalid_argument, "this executor was moved from");
  impl_->run(inputs, outputs, options);
}

}  // namespace mullion
