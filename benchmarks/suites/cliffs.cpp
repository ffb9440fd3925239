// Looks for graphs on which `auto` loses to a schedule that does not think: those in
// benchmarks/plans/, each of a kind that is hard to plan, and large random ones.
#include <algorithm>
#include <filesystem>

#include "benchmarks/harness/random_graphs.h"
#include "benchmarks/harness/report.h"
#include "benchmarks/harness/workload.h"
#include "benchmarks/suites/suites.h"
#include "mullion/core/detail/text.h"
#include "mullion/interop/graph_file.h"

namespace mullion::bench {
namespace {

constexpr std::size_t worst_cases_shown = 5;

struct Standing {
  std::string name;
  double us = 0;
  double ratio = 0;  // Over the better of stepwise and aliased.
  std::int64_t workspace = 0;
  std::int64_t aliased_workspace = 0;
};

Standing race_simple_schedules(Workload workload, const Settings& settings) {
  const Plan automatic = workload.plan();
  const Plan aliased = workload.plan(Strategy::aliased);
  const Variants runners = {workload.runner(automatic), workload.runner(aliased),
                            workload.runner(workload.plan(Strategy::stepwise))};
  workload.check(runners[0]);
  const std::vector<double> times = race(runners, settings.race);
  return {workload.name(), times[0], times[0] / std::min(times[1], times[2]),
          automatic.workspace_bytes(), aliased.workspace_bytes()};
}

// The worst first, and then the geometric mean of all.
void add_standings(std::vector<Standing> all, std::size_t shown, int threads, Table& table) {
  if (all.empty()) return;
  std::ranges::sort(all, std::greater(), &Standing::ratio);
  std::vector<double> ratios(all.size());
  std::ranges::transform(all, ratios.begin(), &Standing::ratio);
  const std::size_t count = all.size();
  all.resize(std::min(shown, count));
  for (const auto& [name, us, ratio, workspace, aliased_workspace] : all) {
    table.add({name, std::to_string(threads), format_time(us), format_ratio(ratio),
               detail::byte_size(workspace), detail::byte_size(aliased_workspace)});
  }
  table.add({detail::text("*mean of ", count, "*"), std::to_string(threads), "",
             format_ratio(geometric_mean(ratios)), "", ""});
}

}  // namespace

std::string run_cliffs(const Settings& settings) {
  Table table(
      {"Graph                 ", "Threads", "auto", "over the better", "Workspace", "of aliased"});
  for (const int threads : settings.threads) {
    std::vector<Standing> samples;
    for (const auto& file :
         std::filesystem::directory_iterator(MULLION_SOURCE_DIR "/benchmarks/plans")) {
      const std::string name = file.path().stem();
      if (!is_chosen(settings, name)) continue;
      samples.push_back(race_simple_schedules({name, load_graph(file.path()), threads}, settings));
    }
    add_standings(samples, samples.size(), threads, table);

    std::vector<Standing> drawn;
    for (int seed = 0; seed < settings.random_graphs; ++seed) {
      const std::string name = "random_" + std::to_string(seed);
      if (!is_chosen(settings, name)) continue;
      drawn.push_back(race_simple_schedules({name, random_graph(seed), threads}, settings));
    }
    add_standings(drawn, worst_cases_shown, threads, table);
  }
  return table.text();
}

}  // namespace mullion::bench
