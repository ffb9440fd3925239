#include "mullion/scheduler/measure.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "mullion/core/detail/text.h"
#include "mullion/scheduler/measure/roof.h"
#include "mullion/scheduler/measure/workbench.h"

namespace mullion {
namespace {

// The runners of all the roofs, and for each thread count, which of them are its own.
std::map<int, Interval> add_roofs(const std::vector<Plan>& plans,
                                  std::vector<detail::Runner>& runners) {
  std::map<int, Interval> roofs;
  for (const Plan& plan : plans) {
    if (roofs.contains(plan.threads())) continue;
    const std::vector<detail::Runner> copies =
        detail::Roof(plan.min_traffic_bytes(), plan.threads()).runners();
    roofs[plan.threads()] = {std::ssize(runners), std::ssize(runners) + std::ssize(copies)};
    runners.insert(runners.end(), copies.begin(), copies.end());
  }
  return roofs;
}

}  // namespace

std::vector<Measurement> measure(const std::vector<Plan>& plans, const MeasureOptions& options) {
  if (!std::isfinite(options.seconds) || options.seconds < 0) {
    detail::fail(ErrorCode::invalid_argument, "cannot measure for ", options.seconds, " seconds");
  }
  if (plans.empty()) return {};
  double other_bytes = options.roof ? static_cast<double>(plans[0].min_traffic_bytes()) : 0;
  for (const Plan& plan : plans) other_bytes += static_cast<double>(plan.workspace_bytes());
  detail::Workbench workbench(plans[0], other_bytes);

  std::vector<detail::Runner> runners;
  runners.reserve(plans.size());
  for (const Plan& plan : plans) runners.push_back(workbench.runner(plan));
  std::map<int, Interval> roofs;
  if (options.roof) roofs = add_roofs(plans, runners);
  const double for_breakdown = options.breakdown ? options.seconds / 4 : 0;
  const std::vector<double> medians =
      detail::race(runners, options.seconds - for_breakdown, options.progress);
  runners.clear();

  std::vector<Measurement> results;
  for (const Plan& plan : plans) {
    Measurement result = {plan.strategy(), plan.threads(), plan.workspace_bytes(),
                          medians[results.size()] * 1e6};
    if (const Interval roof = roofs[plan.threads()]; !roof.is_empty()) {
      result.roof_us =
          *std::min_element(medians.begin() + roof.lo, medians.begin() + roof.hi) * 1e6;
    }
    if (options.breakdown) {
      result.stages = workbench.shares(plan, for_breakdown / static_cast<double>(plans.size()));
      for (StageTime& stage : result.stages) stage.us *= result.median_us;
    }
    results.push_back(std::move(result));
  }
  return results;
}

}  // namespace mullion
