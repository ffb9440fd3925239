// The workloads beside the roof and their peers.
#include <tbb/global_control.h>

#include <algorithm>
#include <iostream>

#include "benchmarks/harness/report.h"
#include "benchmarks/harness/workload_files.h"
#include "benchmarks/peers/peers.h"
#include "benchmarks/suites/suites.h"

namespace mullion::bench {
namespace {

const std::map<std::string, Peer>& rivals() {
  static const std::map<std::string, Peer> all = {
#ifdef MULLION_HAS_HALIDE
      {"halide", halide_variants},
#endif
#ifdef MULLION_HAS_OPENCV
      {"opencv", opencv_variants},
#endif
      {"loops", loop_variants},
  };
  return all;
}

Variant best_of(const std::string& peer, Workload& workload) {
  if (peer == "roof") return workload.roof();
  const Variants variants = rivals().at(peer)(workload);
  for (const Variant& variant : variants) workload.check(variant, tolerance_of(workload.name()));
  return fastest(variants);
}

// Returns Mullion's time over each peer's.
std::vector<double> race_peers(Workload& workload, const Settings& settings, Table& table) {
  Variants runners = {workload.runner(workload.plan())};
  workload.check(runners.front());
  for (const std::string& peer : settings.peers) runners.push_back(best_of(peer, workload));
  const std::vector<double> times = race(runners, settings.race);

  std::vector<double> ratios;
  std::vector<std::string> cells = {workload.name(), std::to_string(workload.threads()),
                                    format_time(times[0])};
  for (std::size_t index = 1; index < runners.size(); ++index) {
    const std::string& peer = settings.peers[index - 1];
    cells.push_back(format_ratio(ratios.emplace_back(times[0] / times[index])));
    if (!settings.verbose) continue;
    std::cerr << "  " << peer << ": " << format_time(times[index]) << ", " << runners[index].name
              << '\n';
  }
  table.add(cells);
  return ratios;
}

// The geometric mean over the workloads that memory limits, if all of them were run.
void add_movement_mean(const std::vector<std::vector<double>>& rows, int threads,
                       const Settings& settings, Table& table) {
  if (settings.workloads != workload_names()) return;
  std::vector<std::string> cells = {"*first eight*", std::to_string(threads), ""};
  for (std::size_t peer = 0; peer < settings.peers.size(); ++peer) {
    std::vector<double> ratios(movement_workloads);
    for (int row = 0; row < movement_workloads; ++row) ratios[row] = rows[row][peer];
    cells.push_back(format_ratio(geometric_mean(ratios)));
  }
  table.add(cells);
}

}  // namespace

std::vector<std::string> peer_names() {
  std::vector<std::string> names = {"roof"};
  for (const auto& [name, peer] : rivals()) names.push_back(name);
  return names;
}

std::string run_workloads(const Settings& settings) {
  keep_freed_memory();
  std::vector<std::string> headings = {"Workload", "Threads", "Mullion"};
  for (const std::string& peer : settings.peers) headings.push_back("over " + peer);
  Table table(headings);
  for (const int threads : settings.threads) {
    // Debian's OpenCV runs on TBB too, so this holds it as well as Mullion and the loops.
    const tbb::global_control limit(tbb::global_control::max_allowed_parallelism, threads);
    std::vector<std::vector<double>> rows;
    for (const std::string& name : settings.workloads) {
      Workload workload(name, load_workload(name), threads);
      rows.push_back(race_peers(workload, settings, table));
    }
    add_movement_mean(rows, threads, settings, table);
  }
  return table.text();
}

}  // namespace mullion::bench
