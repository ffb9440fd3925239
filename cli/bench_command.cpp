// `mullion bench` and `mullion tune`.
#include <iostream>

#include "cli/commands.h"
#include "cli/destinations.h"
#include "cli/job.h"
#include "cli/progress.h"
#include "mullion/core/detail/text.h"
#include "mullion/interop/json/write.h"
#include "mullion/interop/schedule_file.h"
#include "mullion/scheduler/measure.h"
#include "mullion/scheduler/report/table.h"
#include "mullion/scheduler/tune.h"

namespace mullion::cli {
namespace {

std::string stage_json(const StageTime& stage) {
  return detail::text(R"({"step": )", stage.step, R"(, "op": )", detail::json_string(stage.op),
                      R"(, "tensor": )", detail::json_string(stage.tensor), R"(, "us": )",
                      detail::json_time(stage.us), '}');
}

std::string measurement_json(const Measurement& result, const Arguments& args) {
  return detail::text(
      R"({"schedule": )",
      detail::json_string(result.name.empty() ? name_of(result.strategy) : result.name),
      R"(, "threads": )", result.threads, R"(, "median_us": )", detail::json_time(result.median_us),
      R"(, "workspace_bytes": )", result.workspace_bytes, R"(, "roof_us": )",
      detail::json_time(result.roof_us),
      args.breakdown ? R"(, "breakdown": )" + detail::json_list(result.stages, stage_json) : "",
      '}');
}

std::vector<Plan> plans_to_compare(const Arguments& args, const Job& job) {
  std::vector<Plan> plans;
  PlanOptions options = job.options;
  if (!args.schedules.empty()) {
    for (const Schedule& schedule : job.schedules) {
      options.schedule = schedule;
      plans.push_back(plan(job.graph, options));
    }
    return plans;
  }
  for (const Strategy strategy :
       {Strategy::stepwise, Strategy::aliased, Strategy::fused, Strategy::automatic}) {
    options.schedule.strategy = strategy;
    plans.push_back(plan(job.graph, options));
  }
  return plans;
}

}  // namespace

void bench_command(const Arguments& args) {
  const std::vector<Plan> plans = plans_to_compare(args, load_job(args));
  print_warnings(plans[0]);
  Progress progress("Measuring");
  MeasureOptions options = {.breakdown = args.breakdown,
                            .progress = [&](double fraction) { progress.show(fraction); }};
  options.seconds = args.seconds.value_or(options.seconds);
  std::vector<Measurement> results = measure(plans, options);
  progress.clear();
  for (std::size_t k = 0; k < args.schedules.size(); ++k) {
    const bool from_file = detail::lower_case(args.schedules[k]) != name_of(results[k].strategy);
    if (from_file) results[k].name = args.schedules[k];
  }

  if (!args.json) {
    std::cout << results << "\nThe roof is a plain copy that moves the "
              << detail::byte_size(plans[0].min_traffic_bytes())
              << " that a run must read and write.\n";
    return;
  }
  for (const Measurement& result : results) {
    std::cout << (&result == results.data() ? "[" : ",\n ") << measurement_json(result, args);
  }
  std::cout << "]\n";
}

void tune_command(const Arguments& args) {
  const Job job = load_job(args);
  Destinations destinations(args);
  destinations.claim(args.out);
  destinations.create_folders();
  Progress progress("Tuning");
  TuneOptions options = {.plan = job.options,
                         .progress = [&](double fraction) { progress.show(fraction); }};
  options.seconds = args.seconds.value_or(options.seconds);
  const Tuning result = tune(job.graph, options);
  progress.clear();

  save_schedule(args.out, result.schedule, job.graph);
  std::cout << "Tried " << detail::counted(result.trials, "schedule")
            << " against auto, which takes " << detail::duration(result.baseline_us) << ". ";
  if (result.median_us < result.baseline_us) {
    std::cout << "The best takes " << detail::duration(result.median_us) << ", or "
              << detail::fixed_point(result.median_us / result.baseline_us, 2) << " of that.\n";
  } else {
    std::cout << "None is faster.\n";
  }
  std::cout << "Use it with --schedule " << detail::printable(args.out) << '\n';
}

}  // namespace mullion::cli
