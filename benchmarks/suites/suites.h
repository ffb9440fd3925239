// Each suite prints its tables as it measures, and returns them as Markdown.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "benchmarks/harness/race.h"

namespace mullion::bench {

struct Settings {
  std::vector<std::string> workloads;
  std::vector<std::string> peers;
  std::vector<std::string>
      cases;  // Parts of names, for suites with cases of their own. Empty is all.
  std::vector<int> threads = {1, 2};
  std::string models = {};              // A folder of ONNX files.
  std::vector<std::string> sizes = {};  // For those: NAME=HEIGHTxWIDTH.
  RaceOptions race = {};
  double tune_seconds = 1.5;
  int random_graphs = 200;
  bool verbose = false;  // Say which variant of each peer won.
  bool publish = false;  // The results are going into docs/.
};

inline bool is_chosen(const Settings& settings, const std::string& name) {
  const auto matches = [&](const std::string& part) { return name.find(part) != name.npos; };
  return settings.cases.empty() ||
         std::any_of(settings.cases.begin(), settings.cases.end(), matches);
}

// Those that this program was built with.
std::vector<std::string> peer_names();

std::string run_workloads(const Settings& settings);   // Mullion beside the roof and its peers.
std::string run_pipelines(const Settings& settings);   // Graphs as users write them, beside Halide.
std::string run_schedules(const Settings& settings);   // `auto` beside the others and tune.
std::string run_cliffs(const Settings& settings);      // `auto` on graphs that are hard to plan.
std::string run_scale(const Settings& settings);       // Each workload at ten times its size.
std::string run_planning(const Settings& settings);    // Each workload, beside Halide's compiler.
std::string run_reductions(const Settings& settings);  // Beside a fused loop, and OpenCV.
std::string run_large_graphs(const Settings& settings);  // Planning as graphs grow.
std::string run_sweep(const Settings& settings);         // Many kinds of graph, beside the roof.
std::string run_lambda(const Settings& settings);        // A user's kernel, beside tiling by hand.
std::string run_python(const Settings& settings);        // The package, beside SciPy and others.
// Warps, tables and pools beside OpenCV, where that is installed.
std::string run_filters(const Settings& settings);
// The solvers on MPI ranks, where that is installed.
std::string run_ranks(const Settings& settings);
// Trained networks beside ONNX Runtime and OpenVINO, where ONNX is installed.
std::string run_networks(const Settings& settings);
std::string run_layers(const Settings& settings);     // Convolutions, beside the peak of a core.
std::string run_resize(const Settings& settings);     // A large photo, beside Pillow and libvips.
std::string run_loops(const Settings& settings);      // Solvers, beside OpenMP and Devito.
std::string run_streams(const Settings& settings);    // Large files in little memory, and a box.
std::string run_letterbox(const Settings& settings);  // A detector's input, beside OpenCV.

}  // namespace mullion::bench
