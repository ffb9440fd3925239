// Plans and measurements as tables.
#include <algorithm>
#include <cmath>
#include <ostream>
#include <utility>

#include "mullion/core/detail/text.h"
#include "mullion/scheduler/measure.h"
#include "mullion/scheduler/plan.h"
#include "mullion/scheduler/report/table.h"

namespace mullion::detail {
namespace {

std::string name_list(const std::vector<std::string>& names) {
  constexpr std::size_t shown = 4;
  std::string result;
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (i == shown && names.size() > shown + 1)
      return text(result, " and ", names.size() - i, " more");
    result += (i > 0 ? ", " : "") + printable(names[i]);
  }
  return result;
}

Table tensor_table(const std::vector<TensorPlan>& tensors) {
  Table table({"tensor", "type", "valid", "required", "padding", "storage"});
  for (const TensorPlan& tensor : tensors) {
    table.add({printable(tensor.name), describe(tensor.type, tensor.shape), valid_text(tensor),
               required_text(tensor), padding_text(tensor.padding), storage_text(tensor)});
  }
  return table;
}

std::string step_notes(const StepPlan& step) {
  if (step.time_steps > 1) return text(step.time_steps, " time steps in a pass");
  if (step.skipped_in_place) return "skipped when in place";
  return text(step.slide ? "slides" : "", step.slide && step.streaming ? ", " : "",
              step.streaming ? "streaming stores" : "");
}

// A row for each stage, with the step's own figures on the first.
Table step_table(const std::vector<StepPlan>& steps) {
  Table table(
      {">step", ">wave", "op", "computes", "tile", ">tiles", ">threads", ">scratch", "notes"});
  for (std::size_t index = 0; index < steps.size(); ++index) {
    const StepPlan& step = steps[index];
    std::vector<std::string> row = {std::to_string(index),
                                    std::to_string(step.wave),
                                    "",
                                    "",
                                    extents(step.tile),
                                    std::to_string(step.tiles),
                                    std::to_string(step.threads),
                                    step.scratch_bytes > 0 ? byte_size(step.scratch_bytes) : "",
                                    step_notes(step)};
    for (const StagePlan& stage : step.stages) {
      row[2] = printable(stage.op);
      row[3] = name_list(stage.tensors);
      table.add(std::exchange(row, std::vector<std::string>(row.size())));
    }
  }
  return table;
}

Table copy_table(const std::vector<CopyPlan>& copies) {
  Table table({"copy of", ">step", ">size", "why it stays"});
  for (const CopyPlan& copy : copies) {
    table.add(
        {printable(copy.tensor), std::to_string(copy.step), byte_size(copy.bytes), copy.reason});
  }
  return table;
}

Table reason_table(const std::vector<TensorPlan>& tensors) {
  Table table({"stored", ">size", "why"});
  for (const TensorPlan& tensor : tensors) {
    if (tensor.reason.empty() || !tensor.required) continue;
    table.add({printable(tensor.name),
               byte_size(volume(*tensor.required) * size_of(tensor.type.dtype)), tensor.reason});
  }
  return table;
}

std::string share_bar(double share) { return std::string(std::lround(share * 24), '#'); }

Table breakdown_table(const Measurement& result) {
  Table table({">step", "op", "computes", ">time", ">share", ""});
  for (const StageTime& stage : result.stages) {
    const double share = stage.us / result.median_us;
    table.add({std::to_string(stage.step), printable(stage.op), printable(stage.tensor),
               duration(stage.us), fixed_point(100 * share, 0) + "%", share_bar(share)});
  }
  return table;
}

std::string ratio_text(double ratio) { return fixed_point(ratio, ratio < 10 ? 2 : 0) + "x"; }

std::string label_of(const Measurement& result) {
  return printable(result.name.empty() ? name_of(result.strategy) : result.name);
}

Table timing_table(const std::vector<Measurement>& results) {
  Table table({"schedule", ">threads", ">median", ">roof", ">over roof", ">workspace", ""});
  double slowest = 0;
  for (const Measurement& result : results) slowest = std::max(slowest, result.median_us);
  for (const Measurement& result : results) {
    const bool roof = result.roof_us > 0;
    table.add({label_of(result), std::to_string(result.threads), duration(result.median_us),
               roof ? duration(result.roof_us) : "",
               roof ? ratio_text(result.median_us / result.roof_us) : "",
               byte_size(result.workspace_bytes),
               results.size() > 1 && slowest > 0 ? share_bar(result.median_us / slowest) : ""});
  }
  return table;
}

}  // namespace
}  // namespace mullion::detail

namespace mullion {

std::ostream& operator<<(std::ostream& out, const Plan& plan) {
  const std::vector<TensorPlan> tensors = plan.tensors();
  const std::vector<StepPlan> steps = plan.steps();
  const std::vector<CopyPlan> copies = plan.copies();
  out << "Schedule " << name_of(plan.strategy()) << ": "
      << detail::counted(std::ssize(steps), "step") << " on "
      << detail::counted(plan.threads(), "thread") << ", "
      << detail::byte_size(plan.workspace_bytes()) << " of workspace, "
      << detail::byte_size(plan.bytes_copied()) << " copied\n\n"
      << detail::tensor_table(tensors);
  if (!steps.empty()) out << '\n' << detail::step_table(steps);
  const auto has_reason = [](const TensorPlan& tensor) { return !tensor.reason.empty(); };
  if (std::any_of(tensors.begin(), tensors.end(), has_reason)) {
    out << '\n' << detail::reason_table(tensors);
  }
  if (!copies.empty()) out << '\n' << detail::copy_table(copies);
  const std::vector<std::string> warnings = plan.warnings();
  if (!warnings.empty()) out << '\n';
  for (const std::string& warning : warnings) out << "Warning: " << warning << '\n';
  return out;
}

std::ostream& operator<<(std::ostream& out, const std::vector<Measurement>& measurements) {
  out << detail::timing_table(measurements);
  for (const Measurement& result : measurements) {
    if (result.stages.empty() || result.median_us <= 0) continue;
    out << "\nWhere " << detail::label_of(result) << " spends its time:\n"
        << detail::breakdown_table(result);
  }
  return out;
}

}  // namespace mullion
