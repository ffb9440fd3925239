#include "mullion/scheduler/measure/workbench.h"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <random>
#include <utility>

#include "mullion/core/detail/element_bits.h"
#include "mullion/core/detail/math.h"
#include "mullion/core/detail/memory.h"
#include "mullion/core/detail/text.h"
#include "mullion/core/scalar.h"
#include "mullion/scheduler/detail/plan_access.h"

namespace mullion::detail {
namespace {

// Small and positive, so that no op meets a denormal, an infinity or a NaN, which can be slow.
Scalar sane_value(DType dtype, std::minstd_rand& random) {
  if (is_float(dtype)) return 0.5 + static_cast<double>(random() % 1024) / 1024;
  return random() % (dtype == DType::boolean ? 2 : 100);
}

// Dense, unless the plan forbids staging and so needs padding.
Tensor seeded_tensor(const Plan& plan, const std::string& name, std::minstd_rand& random) {
  constexpr std::int64_t period = 4099;  // A prime, so that rows differ.
  const TensorPlan spec = plan.tensor(name);
  Tensor tensor(spec.type, spec.shape,
                {PlanAccess::data(plan).allow_staging ? Padding{} : spec.padding});
  auto* data = static_cast<std::byte*>(tensor.padded_view().mutable_data());
  const DType dtype = spec.type.dtype;
  const std::int64_t size = size_of(dtype);
  const std::int64_t count = volume(tensor.padded_view().box());
  for (std::int64_t i = 0; i < std::min(count, period); ++i) {
    const std::uint64_t bits = element_bits(sane_value(dtype, random), dtype).value_or(0);
    std::memcpy(data + i * size, &bits, size);
  }
  for (std::int64_t i = period; i < count; i += period) {
    std::memcpy(data + i * size, data, std::min(period, count - i) * size);
  }
  return tensor;
}

class StageClock : public Observer {
 public:
  StageClock(const std::vector<StepPlan>& steps, int workers) : workers_(workers) {
    std::size_t stages = 0;
    for (const StepPlan& step : steps) {
      steps_.push_back({.first_stage = stages});
      stages += step.stages.size();
    }
    for (Worker& worker : workers_) worker.spent.resize(stages);
  }

  void step_begin(int step) override { steps_[step].spent -= watch_.seconds(); }
  void step_end(int step) override { steps_[step].spent += watch_.seconds(); }
  void tile_begin(int /*step*/, int worker, std::int64_t /*tile*/) override {
    workers_[worker].mark = watch_.seconds();
  }
  void stage_end(int step, int worker, int stage) override {
    Worker& own = workers_[worker];
    const double now = watch_.seconds();
    own.spent[steps_[step].first_stage + stage] += now - std::exchange(own.mark, now);
  }

  // The step's elapsed time, divided among its stages as the workers' time was.
  std::vector<double> stage_seconds(int step, std::size_t stages) const {
    std::vector<double> seconds(stages, 1e-12);  // Equal shares if no stage was reported.
    for (const Worker& worker : workers_) {
      for (std::size_t i = 0; i < stages; ++i) {
        seconds[i] += worker.spent[steps_[step].first_stage + i];
      }
    }
    const double total = std::accumulate(seconds.begin(), seconds.end(), 0.0);
    for (double& stage : seconds) stage *= steps_[step].spent / total;
    return seconds;
  }

 private:
  struct Step {
    std::size_t first_stage = 0;
    double spent = 0;
  };
  struct alignas(cache_line) Worker {
    double mark = 0;
    std::vector<double> spent;
  };

  Stopwatch watch_;
  std::vector<Step> steps_;
  std::vector<Worker> workers_;
};

}  // namespace

double tensor_bytes(const TensorPlan& tensor) {
  return static_cast<double>(volume(tensor.shape)) * size_of(tensor.type.dtype);
}

Workbench::Workbench(const Plan& plan, double other_bytes) : input_names_(plan.inputs()) {
  double bytes = other_bytes;
  for (const std::string& name : input_names_) bytes += tensor_bytes(plan.tensor(name));
  for (const std::string& name : plan.outputs()) bytes += tensor_bytes(plan.tensor(name));
  expect_memory(bytes);
  std::minstd_rand random;
  for (const std::string& name : input_names_) {
    inputs_.push_back(seeded_tensor(plan, name, random));
  }
  for (const std::string& name : plan.outputs()) {
    outputs_.push_back(seeded_tensor(plan, name, random));
  }
}

Tensor& Workbench::storage(const TensorPlan& output, std::size_t index) {
  if (output.base.empty()) return outputs_[index];
  const auto donor = std::find(input_names_.begin(), input_names_.end(), output.base);
  if (donor == input_names_.end()) return outputs_[index];
  Tensor& input = inputs_[donor - input_names_.begin()];
  const bool same = input.type() == output.type && input.shape() == output.shape &&
                    input.padding() == outputs_[index].padding();
  return same ? input : outputs_[index];
}

Runner Workbench::runner(const Plan& plan, Observer* observer) {
  const std::vector<std::string> names = plan.outputs();
  if (plan.inputs() != input_names_ || names.size() != outputs_.size()) {
    fail(ErrorCode::invalid_argument, "plans that are compared must bind the same tensors");
  }
  std::vector<Binding> inputs;
  std::vector<Binding> outputs;
  for (Tensor& input : inputs_) inputs.emplace_back(input);
  for (std::size_t i = 0; i < names.size(); ++i) {
    outputs.emplace_back(storage(plan.tensor(names[i]), i));
  }
  return [executor = std::make_shared<Executor>(plan), inputs, outputs,
          options = RunOptions{.observer = observer}](std::int64_t count) {
    for (; count > 0; --count) executor->run(inputs, outputs, options);
  };
}

std::vector<StageTime> Workbench::shares(const Plan& plan, double seconds) {
  const std::vector<StepPlan> steps = plan.steps();
  const StageClock fresh(steps, plan.threads());
  StageClock clock = fresh;
  const Runner run = runner(plan, &clock);
  const Stopwatch watch;
  run(1);
  clock = fresh;  // The first run paid for the workspace's pages.
  do {
    run(1);
  } while (watch.seconds() < seconds);

  std::vector<StageTime> result;
  double total = 1e-15;
  for (int step = 0; step < std::ssize(steps); ++step) {
    const std::vector<StagePlan>& stages = steps[step].stages;
    const std::vector<double> spent = clock.stage_seconds(step, stages.size());
    for (std::size_t i = 0; i < stages.size(); ++i) {
      const std::vector<std::string>& tensors = stages[i].tensors;
      result.push_back({step, stages[i].op, tensors.empty() ? "" : tensors.back(), spent[i]});
      total += spent[i];
    }
  }
  for (StageTime& stage : result) stage.us /= total;
  return result;
}

}  // namespace mullion::detail
