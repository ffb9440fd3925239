#include <unistd.h>

#include <iostream>
#include <utility>

#include "cli/commands.h"
#include "cli/destinations.h"
#include "cli/job.h"
#include "cli/rank_report.h"
#include "mullion/core/detail/text.h"
#include "mullion/interop/graph_file.h"
#include "mullion/interop/io/pending_file.h"
#include "mullion/interop/json/write.h"
#include "mullion/interop/plan_html.h"
#include "mullion/interop/schedule_file.h"
#include "mullion/scheduler/measure/race.h"
#include "mullion/scheduler/report/table.h"
#include "mullion/windows/detail/receptive_field.h"

namespace mullion::cli {
namespace {

using detail::json_list;
using detail::json_string;

std::string field_json(const detail::ReceptiveField& field) {
  return detail::text(R"({"output": )", json_string(field.output), R"(, "input": )",
                      json_string(field.input), R"(, "extents": )", json_list(field.extents), '}');
}

// Those of more than one element.
void print_receptive_fields(const Graph& graph) {
  detail::Table table({"output", "receptive field", "in"});
  bool any = false;
  for (const auto& [output, input, extents] : detail::receptive_fields(graph)) {
    if (volume(extents) == 1) continue;
    table.add({detail::printable(output), detail::extents(extents), detail::printable(input)});
    any = true;
  }
  if (any) std::cout << table << '\n';
}

void print_tensor_json(const TensorPlan& tensor) {
  std::cout << json_string(tensor.name) << R"(: {"dtype": ")" << tensor.type.dtype
            << R"(", "shape": )" << json_list(tensor.shape) << R"(, "valid": )"
            << json_list(tensor.valid.boxes(), [](const Box& box) { return json_list(box); })
            << R"(, "exact": )" << (tensor.valid.is_exact() ? "true" : "false")
            << R"(, "padding": )" << json_list(tensor.padding) << R"(, "required": )"
            << (tensor.required ? json_list(*tensor.required) : "null");
  if (tensor.storage == Storage::output && !tensor.base.empty()) {
    std::cout << R"(, "storage": )" << json_string(tensor.base);
  }
  if (!tensor.reason.empty()) std::cout << R"(, "reason": )" << json_string(tensor.reason);
  std::cout << '}';
}

std::string step_json(const StepPlan& step) {
  const auto op = [](const StagePlan& stage) { return json_string(stage.op); };
  return detail::text(R"({"ops": )", json_list(step.stages, op), R"(, "outputs": )",
                      json_list(step.outputs, json_string), R"(, "wave": )", step.wave,
                      R"(, "tile": )", json_list(step.tile), R"(, "tiles": )", step.tiles,
                      R"(, "threads": )", step.threads, '}');
}

std::string copy_json(const CopyPlan& copy) {
  return detail::text(R"({"tensor": )", json_string(copy.tensor), R"(, "bytes": )", copy.bytes,
                      R"(, "reason": )", json_string(copy.reason), '}');
}

void print_plan_json(const Graph& graph, const Plan& plan,
                     const std::optional<detail::RankPlan>& ranks, double microseconds) {
  std::cout << "{\n  \"tensors\": {";
  const char* separator = "\n    ";
  for (const TensorPlan& tensor : plan.tensors()) {
    std::cout << std::exchange(separator, ",\n    ");
    print_tensor_json(tensor);
  }
  std::cout << "\n  },\n  \"steps\": " << detail::json_lines(plan.steps(), step_json)
            << ",\n  \"copies\": " << detail::json_lines(plan.copies(), copy_json)
            << ",\n  \"receptive_fields\": "
            << detail::json_lines(detail::receptive_fields(graph), field_json)
            << (ranks ? ",\n  \"ranks\": " + ranks_json(*ranks) : "")
            << ",\n  \"warnings\": " << detail::json_lines(plan.warnings(), json_string)
            << ",\n  \"schedule\": " << json_string(name_of(plan.strategy()))
            << ",\n  \"threads\": " << plan.threads()
            << ",\n  \"bytes_copied\": " << plan.bytes_copied()
            << ",\n  \"workspace_bytes\": " << plan.workspace_bytes()
            << ",\n  \"min_workspace_bytes\": " << plan.min_workspace_bytes()
            << ",\n  \"plan_us\": " << detail::json_time(microseconds) << "\n}\n";
}

}  // namespace

void plan_command(const Arguments& args) {
  const Job job = load_job(args);
  Destinations destinations(args);
  for (const std::optional<std::string>& file : {args.html, args.save_graph, args.save_schedule}) {
    if (file) destinations.claim(*file);
  }
  const detail::Stopwatch watch;
  const Plan planned = plan(job.graph, job.options);
  const double microseconds = watch.seconds() * 1e6;
  std::optional<detail::RankPlan> ranks;
  if (args.ranks > 0) ranks = detail::plan_for_ranks(job.graph, job.options, {args.ranks});
  // The tables end with the warnings, and a terminal need not show them twice.
  if (args.json || args.html || ::isatty(STDOUT_FILENO) == 0) print_warnings(planned);

  std::vector<detail::FileContent> files;
  if (args.save_graph) files.emplace_back(*args.save_graph, to_json(job.graph));
  if (args.save_schedule)
    files.emplace_back(*args.save_schedule, to_json(planned.schedule(), job.graph));
  if (args.html) {
    const std::string title = std::filesystem::path(args.graph).filename();
    files.emplace_back(*args.html, plan_html(job.graph, planned, title));
  }
  destinations.create_folders();
  detail::write_files(files);
  if (args.json) {
    print_plan_json(job.graph, planned, ranks, microseconds);
  } else if (!args.html) {
    std::cout << planned << '\n';
    print_receptive_fields(job.graph);
    if (ranks) print_ranks(std::cout, *ranks);
    std::cout << (args.code ? planned.code() : "") << "Planned in "
              << detail::duration(microseconds) << ".\n";
  }
}

}  // namespace mullion::cli
