#include <CLI/CLI.hpp>
#include <exception>
#include <iostream>
#include <map>

#include "benchmarks/harness/report.h"
#include "benchmarks/harness/workload_files.h"
#include "benchmarks/suites/chart.h"
#include "benchmarks/suites/suites.h"

namespace mullion::bench {
namespace {

using Suite = std::string (*)(const Settings&);

const std::map<std::string, Suite> suites = {
    {"workloads", run_workloads},   {"schedules", run_schedules}, {"scale", run_scale},
    {"reductions", run_reductions}, {"planning", run_planning},   {"graphs", run_large_graphs},
    {"lambda", run_lambda},         {"sweep", run_sweep},         {"pipelines", run_pipelines},
    {"cliffs", run_cliffs},         {"resize", run_resize},       {"letterbox", run_letterbox},
    {"python", run_python},         {"layers", run_layers},       {"loops", run_loops},
    {"streams", run_streams},
#ifdef MULLION_HAS_OPENCV_FILTERS
    {"filters", run_filters},
#endif
#ifdef MULLION_MPIEXEC
    {"ranks", run_ranks},
#endif
#ifdef MULLION_HAS_ONNX
    {"networks", run_networks},
#endif
};

void add_filters(CLI::App& filters, Settings& settings) {
  filters.add_option("-w,--workload", settings.workloads)->check(CLI::IsMember(workload_names()));
  filters.add_option("-p,--peer", settings.peers)->check(CLI::IsMember(peer_names()));
  filters.add_option("-t,--threads", settings.threads)->check(CLI::Range(1, 1024));
  filters.add_option("-c,--case", settings.cases, "Parts of the names of a suite's own cases");
  for (CLI::Option* option : filters.get_options()) option->delimiter(',');
  filters.add_option("--graphs", settings.random_graphs, "How many random graphs `cliffs` draws")
      ->check(CLI::Range(0, 100000));
}

void run_suite(const std::string& name, const Settings& settings) {
  std::cout << "\n## " << name << '\n';
  const std::string text = suites.at(name)(settings);
  if (!settings.publish) return;
  publish_section(name, text);
  publish_chart();
}

int run_command(int argc, char** argv) {
  std::vector<std::string> chosen = {"workloads"};
  std::vector<std::string> all;
  all.reserve(suites.size());
  for (const auto& [name, suite] : suites) all.push_back(name);
  Settings settings = {.workloads = workload_names(), .peers = peer_names()};

  CLI::App app("Times Mullion. Without filters, it also writes the results into docs/.",
               "./dev bench");
  app.add_option("suites", chosen, "What to measure (default: workloads)")
      ->check(CLI::IsMember(suites));
  bool everything = false;
  app.add_flag("--all", everything, "Every suite");
  app.add_option("--rounds", settings.race.rounds, "Turns for each runner")
      ->check(CLI::Range(1, 1000));
  app.add_option("--tune", settings.tune_seconds, "Seconds for each search")
      ->check(CLI::PositiveNumber);
  app.add_option("--models", settings.models, "The folder of .onnx files for `networks`")
      ->check(CLI::ExistingDirectory);
  app.add_option("--size", settings.sizes, "NAME=HEIGHTxWIDTH, for models whose names hold NAME")
      ->delimiter(',');
  app.add_flag("-v,--verbose", settings.verbose, "Say which variant of each peer is fastest");
  CLI::App& filters = *app.add_option_group("Filters", "Lists, with commas");
  add_filters(filters, settings);
  CLI11_PARSE(app, argc, argv);

  settings.publish = filters.count_all() == 0;
  if (settings.models.empty()) std::erase(all, "networks");
  for (const std::string& name : everything ? all : chosen) run_suite(name, settings);
  return 0;
}

}  // namespace
}  // namespace mullion::bench

int main(int argc, char** argv) {
  try {
    return mullion::bench::run_command(argc, argv);
  } catch (const std::exception& error) {
    std::cerr << "bench: " << error.what() << '\n';
    return 1;
  }
}
