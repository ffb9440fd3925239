// An Executor runs one plan, any number of times, without allocating. It serves one run at a time;
// to run a plan on several threads at once, give each its own.
#pragma once

#include <cstddef>
#include <memory>
#include <span>

#include "mullion/scheduler/binding.h"
#include "mullion/scheduler/plan.h"
#include "mullion/scheduler/run_options.h"

namespace mullion {

class Executor {
 public:
  explicit Executor(const Plan& plan);
  // Uses the caller's memory, aligned to 64 bytes and of at least `min_workspace_bytes()`. Between
  // runs the memory is the caller's to use.
  Executor(const Plan& plan, std::span<std::byte> workspace);
  Executor(Executor&&) noexcept;
  Executor& operator=(Executor&&) noexcept;
  ~Executor();

  // By name, or in the order of `Plan::inputs()` and `Plan::outputs()`. A donated input must be
  // writable, and may be the same view as the output that takes it over. Any other overlap with an
  // output is an error.
  void run(Bindings inputs, Bindings outputs, const RunOptions& options = {});

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace mullion
