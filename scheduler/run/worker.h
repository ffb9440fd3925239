// What the thread that holds one slot of a run works with.
#pragma once

#include <atomic>
#include <cstddef>
#include <memory>
#include <span>

#include "mullion/core/error.h"
#include "mullion/scheduler/checked/checked_call.h"
#include "mullion/scheduler/run/plan_data.h"
#include "mullion/scheduler/run_options.h"

namespace mullion::detail {

struct Worker {
  const PlanData& plan;
  const RunOptions& options;
  const std::atomic<bool>& failed;  // Another worker has thrown.
  int slot = 0;
  std::byte* scratch = nullptr;
  std::span<const std::shared_ptr<void>> states;  // One for each of the plan's stateful kernels.

  // Throws if the run was cancelled.
  bool may_go_on() const {
    if (options.stop.stop_requested()) throw Error(ErrorCode::cancelled, "the run was cancelled");
    return !failed.load(std::memory_order_relaxed);
  }
  void call(const Node& node, const Kernel& kernel, const Call& call) const {
    if (plan.checked) [[unlikely]] {
      checked_call(node, plan.graph.tensors, plan.valid, call);
      return;
    }
    try {
      kernel.run(call);
    } catch (const Error& error) {
      blame(node, error);
    }
  }

 private:
  // Call it while `error` is being handled. Puts the op in front of its message.
  [[noreturn]] void blame(const Node& node, const Error& error) const;
};

}  // namespace mullion::detail
