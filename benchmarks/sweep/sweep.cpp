// Many kinds of graph beside their roofs, to find the shapes and types on which speed falls off.
#include <algorithm>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "benchmarks/harness/report.h"
#include "benchmarks/harness/workload.h"
#include "benchmarks/suites/suites.h"
#include "benchmarks/sweep/cases.h"
#include "mullion/scheduler/measure.h"

namespace mullion::bench {
namespace {

struct Size {
  std::string name;
  std::int64_t bytes = 0;
  bool for_every_case = false;
};

// Every case runs at a size that fits a last-level cache, and at one that does not.
std::vector<Size> sweep_sizes() {
  return {{"4KiB", 4 << 10},       {"64KiB", 64 << 10},       {"1MiB", 1 << 20},
          {"4MiB", 4 << 20, true}, {"32MiB", 32 << 20, true}, {"1GiB", 1 << 30}};
}

// The ratios to the roof of one kind at one size.
struct Tally {
  std::vector<double> ratios;
  double worst = 0;
  std::string worst_name;

  void add(const std::string& name, double ratio) {
    ratios.push_back(ratio);
    if (ratio <= worst) return;
    worst = ratio;
    worst_name = name;
  }
};

class Sweep {
 public:
  explicit Sweep(const Settings& settings)
      : settings_(settings), rows_({"Case", "Threads", "Time", "Over the roof"}) {}

  void run(const SweepCase& one, const Size& size) {
    const std::string name = one.name() + "/" + size.name;
    if (!(size.for_every_case || one.at_every_size) || !is_chosen(settings_, name)) return;
    const Graph graph = one.graph(size.bytes);
    std::vector<Plan> plans;
    for (const int threads : settings_.threads)
      plans.push_back(plan(graph, dense_options(threads)));
    constexpr double seconds_a_round = 0.003;
    const double seconds = seconds_a_round * settings_.race.rounds * std::ssize(plans);
    for (const Measurement& found : measure(plans, {.seconds = seconds})) {
      const double ratio = found.median_us / found.roof_us;
      rows_.add(
          {name, std::to_string(found.threads), format_time(found.median_us), format_ratio(ratio)});
      if (size.for_every_case) tallies_[{one.kind, size.name}].add(one.name(), ratio);
    }
  }

  std::string summary() const {
    Table table({"Kind", "Input", "Timings", "Geometric mean", "Worst", "Worst case"});
    for (const auto& [key, tally] : tallies_) {
      table.add({key.first, key.second, std::to_string(tally.ratios.size()),
                 format_ratio(geometric_mean(tally.ratios)), format_ratio(tally.worst),
                 "`" + tally.worst_name + "`"});
    }
    return table.text();
  }

 private:
  const Settings& settings_;
  Table rows_;
  std::map<std::pair<std::string, std::string>, Tally> tallies_;
};

}  // namespace

std::string run_sweep(const Settings& settings) {
  Sweep sweep(settings);
  for (const std::vector<SweepCase>& cases : {movement_cases(), compute_cases()}) {
    for (const SweepCase& one : cases) {
      for (const Size& size : sweep_sizes()) sweep.run(one, size);
    }
  }
  return sweep.summary();
}

}  // namespace mullion::bench
