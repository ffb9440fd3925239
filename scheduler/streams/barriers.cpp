#include "mullion/scheduler/streams/barriers.h"

#include <algorithm>

namespace mullion::detail {
namespace {

constexpr double most_repetition = 1.5;

// The last tensor of which the parts compute much again, if keeping it is cheaper than that.
int most_repeated(const PlanData& plan, const Part& whole, const PassSurvey& survey,
                  std::int64_t most_bytes) {
  std::vector<double> once(plan.steps.size());
  for (const Part::Run& run : whole.runs) once[run.step] += run.ns;
  int found = -1;
  double repeated_ns = 0;
  for (std::size_t step = 0; step < once.size(); ++step) {
    repeated_ns += survey.step_ns[step] - once[step];
    if (survey.step_ns[step] <= most_repetition * once[step]) continue;
    for (const int tensor : plan.steps[step].outputs) {
      const double bytes = needed_bytes(plan, whole, tensor);
      if (may_be_barrier(whole, tensor) && bytes <= real(most_bytes) &&
          repeated_ns > 3 * file_ns(bytes))
        found = tensor;
    }
  }
  return found;
}

// The last tensor of which a part holds about as large a share as of the one that crowds it.
int last_before_fanning_out(const PlanData& plan, const Part& whole, const Part& part) {
  std::vector<double> bytes(part.needs.size());
  for (const Part::Patch& patch : part.patches) {
    bytes[patch.tensor] += real(bytes_of(plan, patch.tensor, patch.box));
  }
  for (int tensor = 0; tensor < std::ssize(bytes); ++tensor) {
    if (part.given[tensor] && !plan.graph.tensors[tensor].constant)
      bytes[tensor] = needed_bytes(plan, part, tensor);
  }
  const auto largest =
      static_cast<int>(std::max_element(bytes.begin(), bytes.end()) - bytes.begin());
  const auto share = [&](int tensor) {
    return bytes[tensor] / std::max(needed_bytes(plan, whole, tensor), bytes[tensor] + 1);
  };
  for (auto run = part.runs.rbegin(); run != part.runs.rend(); ++run) {
    for (const int tensor : plan.steps[run->step].outputs) {
      if (may_be_barrier(whole, tensor) && 2 * share(tensor) >= share(largest)) return tensor;
    }
  }
  return -1;
}

}  // namespace

int next_barrier(const PlanData& plan, PartTracer& tracer, const PassPlan& chosen,
                 std::int64_t most_bytes) {
  const StreamPass& pass = chosen.pass;
  const Part whole = tracer.trace(boxes_of_pass(pass), pass.given);
  if (chosen.fits) return most_repeated(plan, whole, chosen.survey, most_bytes);
  return last_before_fanning_out(
      plan, whole, tracer.trace(boxes_of_part(pass, chosen.survey.largest_part), pass.given));
}

}  // namespace mullion::detail
