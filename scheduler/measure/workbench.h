// Seeded, dense and touched tensors, on which any plan of one graph can be timed.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "mullion/scheduler/executor.h"
#include "mullion/scheduler/measure.h"
#include "mullion/scheduler/measure/race.h"

namespace mullion::detail {

// A double, so that a sum of sizes cannot overflow.
double tensor_bytes(const TensorPlan& tensor);

class Workbench {
 public:
  // First checks that its tensors fit in memory together with `other_bytes`.
  Workbench(const Plan& plan, double other_bytes);

  // It owns an executor, and must not outlive the workbench.
  Runner runner(const Plan& plan, Observer* observer = nullptr);
  // Each stage's time is its share of a run, so they add up to 1.
  std::vector<StageTime> shares(const Plan& plan, double seconds);

 private:
  Tensor& storage(const TensorPlan& output, std::size_t index);

  std::vector<std::string> input_names_;
  std::vector<Tensor> inputs_;
  std::vector<Tensor> outputs_;
};

}  // namespace mullion::detail
