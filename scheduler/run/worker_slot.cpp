#include "mullion/scheduler/run/worker_slot.h"

namespace mullion::detail {

void prepare_slots(const PlanData& plan, int step, std::span<WorkerSlot> slots) {
  const auto* tiled = std::get_if<TiledStep>(&plan.steps[step].work);
  if (tiled == nullptr) return;
  for (WorkerSlot& slot : slots) {
    slot.runner.reserve(plan, step);
    slot.states.resize(plan.stateful.size());
    for (const Stage& stage : tiled->stages) {
      if (stage.state < 0) continue;
      const KernelOptions& options = std::get<Compute>(stage.node->body).kernel.options;
      const bool shares = options.serial && &slot != slots.data();
      slot.states[stage.state] = shares ? slots[0].states[stage.state] : options.make_state();
    }
  }
}

}  // namespace mullion::detail
