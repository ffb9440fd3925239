// Graphs as users write them, beside the fastest of Halide's schedules and versions.
#include <map>
#include <stdexcept>

#include "benchmarks/harness/pipeline_files.h"
#include "benchmarks/harness/report.h"
#include "benchmarks/peers/halide_graph.h"
#include "benchmarks/suites/suites.h"
#include "mullion/interop/graph_file.h"

namespace mullion::bench {

#ifdef MULLION_HAS_HALIDE
namespace {

struct Outcome {
  double ratio = 0;
  double compile_us = 0;  // Of the schedule that won.
};

Outcome race_halide(Workload& workload, const HalideGraph& halide, const Settings& settings,
                    Table& table) {
  const Variant ours = workload.runner(workload.plan());
  workload.check(ours);
  const Variants variants = halide.variants(workload);
  for (const Variant& variant : variants) workload.check_nearly(variant);
  const Variant theirs = fastest(variants);
  const std::vector<double> times = race({ours, theirs}, settings.race);
  table.add({workload.name(), std::to_string(workload.threads()), format_time(times[0]),
             format_time(times[1]), format_ratio(times[0] / times[1]), theirs.name});
  return {times[0] / times[1], halide.compile_us(theirs)};
}

// Wide enough for the names below it.
std::string heading(std::string text) { return text.append(26 - text.size(), ' '); }

std::string planning_table(const std::map<std::filesystem::path, double>& compile_us, int threads) {
  Table table({heading("Pipeline"), "First shape", "Halide's compile", "Halide over Mullion",
               "Second shape", "of which planning"});
  for (const auto& [file, halide_us] : compile_us) {
    const PlanningTimes times = time_first_plans(file, threads);
    table.add({file.stem(), format_time(times.first_us), format_time(halide_us),
               format_ratio(halide_us / times.first_us), format_time(times.second_us),
               format_time(times.second_plan_us)});
  }
  return table.text();
}

}  // namespace

std::string run_pipelines(const Settings& settings) {
  keep_freed_memory();
  Table table({heading("Pipeline"), "Threads", "Mullion", "Halide", "over Halide",
               heading("Halide's best")});
  std::map<std::pair<std::string, int>, std::vector<double>> ratios;  // By set and threads.
  std::map<std::filesystem::path, double> compile_us;
  for (const std::filesystem::path& file : pipeline_files()) {
    const std::string name = file.stem();
    if (!is_chosen(settings, name)) continue;
    const HalideGraph halide(file);
    for (const int threads : settings.threads) {
      Workload workload(name, load_graph(file), threads);
      const Outcome outcome = race_halide(workload, halide, settings, table);
      ratios[{name.substr(0, name.find('_')), threads}].push_back(outcome.ratio);
      if (name.starts_with("float_") || name.starts_with("scalar_"))
        compile_us[file] = outcome.compile_us;
    }
  }
  for (const auto& [set, all] : ratios) {
    table.add({"*" + set.first + ", mean of " + std::to_string(all.size()) + "*",
               std::to_string(set.second), "", "", format_ratio(geometric_mean(all)), ""});
  }
  return table.text() + "\n" + planning_table(compile_us, settings.threads.back());
}
#else
std::string run_pipelines(const Settings& /*settings*/) {
  throw std::runtime_error("the pipelines are raced against Halide, which is not installed");
}
#endif

}  // namespace mullion::bench
