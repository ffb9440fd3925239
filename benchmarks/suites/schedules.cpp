// How well `auto` chooses, and how its time and memory grow with the data.
#include <algorithm>

#include "benchmarks/harness/report.h"
#include "benchmarks/harness/workload.h"
#include "benchmarks/harness/workload_files.h"
#include "benchmarks/suites/suites.h"
#include "mullion/core/detail/text.h"
#include "mullion/scheduler/tune.h"

namespace mullion::bench {
namespace {

Plan tuned_plan(const Workload& workload, double seconds) {
  PlanOptions options = dense_options(workload.threads());
  options.schedule = tune(workload.graph(), {.plan = options, .seconds = seconds}).schedule;
  return plan(workload.graph(), options);
}

void race_schedules(Workload& workload, const Settings& settings, Table& table) {
  Variants runners;
  for (const Strategy strategy :
       {Strategy::automatic, Strategy::stepwise, Strategy::aliased, Strategy::fused}) {
    runners.push_back(workload.runner(workload.plan(strategy)));
  }
  runners.push_back(workload.runner(tuned_plan(workload, settings.tune_seconds)));
  for (const Variant& runner : runners) workload.check(runner);
  const std::vector<double> times = race(runners, settings.race);

  std::vector<std::string> cells = {workload.name(), std::to_string(workload.threads())};
  for (std::size_t other = 1; other < times.size(); ++other) {
    cells.push_back(format_ratio(times[0] / times[other]));
  }
  table.add(cells);
}

}  // namespace

std::string run_schedules(const Settings& settings) {
  Table table({"Workload", "Threads", "over stepwise", "over aliased", "over fused", "over tuned"});
  for (const std::string& name : settings.workloads) {
    for (const int threads : settings.threads) {
      Workload workload(name, load_workload(name), threads);
      race_schedules(workload, settings, table);
    }
  }
  return table.text();
}

std::string run_scale(const Settings& settings) {
  Table table({"Workload", "Time's growth", "Roof's growth", "Workspace", "Workspace at 10x"});
  const int threads = settings.threads.back();
  for (const std::string& name : settings.workloads) {
    const Workload small(name, load_workload(name), threads);
    const Workload large(name, load_tenfold_workload(name), threads);
    const Plan small_plan = small.plan();
    const Plan large_plan = large.plan();
    const std::vector<double> times =
        race({small.runner(small_plan), large.runner(large_plan), small.roof(), large.roof()},
             settings.race);
    table.add({name, format_ratio(times[1] / times[0]), format_ratio(times[3] / times[2]),
               detail::byte_size(small_plan.workspace_bytes()),
               detail::byte_size(large_plan.workspace_bytes())});
  }
  return table.text();
}

}  // namespace mullion::bench
