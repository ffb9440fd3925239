// Runs graphs of floats on dense vectors, and reads their plans.
#pragma once

#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "mullion/mullion.h"

namespace mullion::test {

using Floats = std::vector<float>;

inline PlanOptions dense(Strategy strategy, const Shape& tile = {}) {
  return {.schedule = {strategy, tile}, .threads = 2, .layout = Layout::dense};
}

// Small whole numbers with no short period, so that sums of them are exact.
inline Floats some_floats(const Shape& shape, int salt = 0) {
  Floats values(volume(shape));
  for (std::size_t k = 0; k < values.size(); ++k) {
    values[k] = static_cast<float>((k * k + 7 * k + 31 * salt) % 251 + 1);
  }
  return values;
}

// The k-th input is `some_floats(shape, k)`.
struct FloatRun {
  explicit FloatRun(const Plan& plan) {
    for (const std::string& name : plan.inputs()) {
      const Shape shape = plan.tensor(name).shape;
      inputs.push_back(some_floats(shape, static_cast<int>(inputs.size())));
      bound_inputs.emplace_back(View<float>(inputs.back().data(), shape));
    }
    for (const std::string& name : plan.outputs()) {
      const Shape shape = plan.tensor(name).shape;
      outputs.emplace_back(volume(shape), -1.0f);
      bound_outputs.emplace_back(View<float>(outputs.back().data(), shape));
    }
  }

  std::vector<Floats> inputs;
  std::vector<Floats> outputs;
  std::vector<Binding> bound_inputs;
  std::vector<Binding> bound_outputs;
};

inline std::vector<Floats> outputs_of(const Plan& plan) {
  FloatRun run(plan);
  Executor(plan).run(run.bound_inputs, run.bound_outputs);
  return run.outputs;
}

// Plans the graph, and expects the results that it gives when every tensor is stored.
inline Plan agreeing_plan(const Graph& graph, const PlanOptions& options) {
  const Plan planned = plan(graph, options);
  EXPECT_TRUE(outputs_of(planned) == outputs_of(plan(graph, dense(Strategy::stepwise)))) << planned;
  return planned;
}

inline ::testing::AssertionResult copies(const Plan& plan, const std::string& tensor,
                                         std::int64_t bytes, const std::string& reason) {
  for (const CopyPlan& copy : plan.copies()) {
    if (copy.tensor == tensor && copy.bytes == bytes &&
        copy.reason.find(reason) != std::string::npos) {
      return ::testing::AssertionSuccess();
    }
  }
  return ::testing::AssertionFailure() << plan;
}

}  // namespace mullion::test
