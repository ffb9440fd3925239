#include "mullion/scheduler/tune.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "mullion/core/detail/memory.h"
#include "mullion/core/detail/text.h"
#include "mullion/scheduler/measure/neighbours.h"
#include "mullion/scheduler/measure/workbench.h"

namespace mullion::detail {
namespace {

class Tuner {
 public:
  Tuner(const Graph& graph, const TuneOptions& options)
      : graph_(graph),
        options_(options),
        start_(plan(graph, options.plan)),
        workbench_(start_, 2 * static_cast<double>(start_.workspace_bytes())),
        best_(start_),
        best_runner_(workbench_.runner(best_)),
        best_schedule_(options.plan.schedule),
        tried_{start_.schedule()} {}

  Tuning search() {
    for (const Strategy strategy :
         {Strategy::automatic, Strategy::fused, Strategy::aliased, Strategy::stepwise}) {
      if (has_time()) challenge({.strategy = strategy});
    }
    for (bool improved = true; improved && has_time();) {
      improved = false;
      for (const std::string& tensor : groups_slowest_first()) {
        while (improve(tensor)) improved = true;
      }
    }
    return verdict();
  }

 private:
  static constexpr double search_share = 0.9;  // The rest is for the last race.
  static constexpr double margin = 0.98;       // A smaller gain is taken for noise.

  bool has_time() const { return watch_.seconds() < options_.seconds * search_share; }

  std::vector<std::string> groups_slowest_first() {
    const std::vector<StepPlan> steps = best_.steps();
    std::vector<double> shares(steps.size());
    for (const StageTime& stage : workbench_.shares(best_, 0)) shares[stage.step] += stage.us;
    std::vector<std::size_t> order(steps.size());
    std::iota(order.begin(), order.end(), 0);
    std::stable_sort(order.begin(), order.end(),
                     [&](auto a, auto b) { return shares[a] > shares[b]; });
    std::vector<std::string> tensors;
    for (const std::size_t step : order) {
      if (!steps[step].outputs.empty()) tensors.push_back(steps[step].outputs.back());
    }
    return tensors;
  }

  bool improve(const std::string& tensor) {
    if (!has_time()) return false;
    for (const Schedule& schedule : neighbours(best_, tensor)) {
      if (has_time() && challenge(schedule)) return true;
    }
    return false;
  }

  // Whether the schedule became the best.
  bool challenge(const Schedule& schedule) {
    if (options_.progress) options_.progress(std::min(watch_.seconds() / options_.seconds, 1.0));
    PlanOptions options = options_.plan;
    options.schedule = schedule;
    std::optional<Plan> rival;
    try {
      rival = plan(graph_, options);
      expect_memory(static_cast<double>(rival->workspace_bytes()));
    } catch (const Error&) {
      return false;  // It breaks a demand of the options, or does not fit.
    }
    if (std::count(tried_.begin(), tried_.end(), rival->schedule()) > 0) return false;
    tried_.push_back(rival->schedule());
    Runner runner = workbench_.runner(*rival);
    const double heat = std::min(options_.seconds / 200, 0.1);
    if (!beats_best(runner, heat) || !beats_best(runner, 4 * heat)) return false;
    best_ = *rival;
    best_runner_ = std::move(runner);
    best_schedule_ = schedule;
    return true;
  }

  bool beats_best(const Runner& runner, double seconds) const {
    const std::vector<double> medians = race({runner, best_runner_}, seconds);
    return medians[0] < medians[1] * margin;
  }

  Tuning verdict() {
    const int trials = static_cast<int>(tried_.size()) - 1;
    std::vector<Runner> runners = {best_runner_};
    if (best_schedule_ != options_.plan.schedule) runners.push_back(workbench_.runner(start_));
    const std::vector<double> medians =
        race(runners, std::min(options_.seconds * (1 - search_share), 1.0));
    if (options_.progress) options_.progress(1);
    const bool won = medians.front() < medians.back();
    return {(won ? best_ : start_).schedule(), std::min(medians.front(), medians.back()) * 1e6,
            medians.back() * 1e6, trials};
  }

  Stopwatch watch_;
  const Graph& graph_;
  const TuneOptions& options_;
  Plan start_;
  Workbench workbench_;
  Plan best_;
  Runner best_runner_;
  Schedule best_schedule_;
  std::vector<Schedule> tried_;
};

}  // namespace
}  // namespace mullion::detail

namespace mullion {

Tuning tune(const Graph& graph, const TuneOptions& options) {
  if (!std::isfinite(options.seconds) || options.seconds < 0) {
    detail::fail(ErrorCode::invalid_argument, "cannot tune for ", options.seconds, " seconds");
  }
  return detail::Tuner(graph, options).search();
}

}  // namespace mullion
