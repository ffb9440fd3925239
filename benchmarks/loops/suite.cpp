// The solvers of this folder, beside plain loop nests with OpenMP and beside Devito.
#include <filesystem>
#include <iostream>
#include <memory>

#include "benchmarks/harness/process.h"
#include "benchmarks/harness/report.h"
#include "benchmarks/harness/workload.h"
#include "benchmarks/loops/openmp.h"
#include "benchmarks/suites/suites.h"
#include "mullion/interop/graph_file.h"
#include "mullion/interop/tensor_file.h"
#include "mullion/windows/iteration/iteration.h"

namespace mullion::bench {
namespace {

constexpr const char* solvers_folder = MULLION_SOURCE_DIR "/benchmarks/loops/";
constexpr const char* devito_folder = MULLION_BINARY_DIR "/devito/";

Variant start_openmp(Workload& workload, std::int64_t steps) {
  const PlainSolver solver =
      plain_solver(workload.name(), workload.inputs(), steps, workload.threads());
  workload.check_nearly({"OpenMP", [&] {
                           solver.advance();
                           solver.store(workload.outputs());
                         }});
  return {"OpenMP", solver.advance};
}

Variant start_devito(Workload& workload, std::int64_t steps, bool verbose) {
  const std::string folder = devito_folder;
  std::vector<std::string> files;
  for (const AnyView& input : workload.inputs()) {
    save_tensor(files.emplace_back(folder + std::to_string(files.size()) + ".npy"), input);
  }
  std::vector<std::string> command = {
      folder + "venv/bin/python", std::string(solvers_folder) + "devito_solvers.py",
      workload.name(), std::to_string(steps), std::to_string(workload.threads())};
  command.insert(command.end(), files.begin(), files.end());
  const auto python = std::make_shared<Conversation>(command);
  const std::string version = python->read_line();
  if (verbose) std::cout << "Devito " << version << '\n';
  workload.check_nearly({"Devito", [&] {
                           for (std::size_t k = 0; k < workload.outputs().size(); ++k)
                             copy(workload.outputs()[k], load_tensor(files[k]).view());
                         }});
  for (const std::string& file : files) std::filesystem::remove(file);
  return {"Devito", [python] { python->ask(); }};
}

// A call of Devito takes longer to start than a small grid takes to solve.
void race_solver(const std::string& name, int threads, const Settings& settings, Table& table) {
  Workload workload(name, load_graph(solvers_folder + name + ".json"), threads);
  const detail::Node& loop = *detail::GraphAccess::lists(workload.graph()).nodes.at(0);
  const std::int64_t steps = detail::iteration_of(loop)->count.value();
  const Plan blocked = workload.plan();
  Variants runners = {workload.runner(blocked), start_openmp(workload, steps)};
  workload.check(runners[0]);
  if (!name.ends_with("_in_l2")) runners.push_back(start_devito(workload, steps, settings.verbose));
  const std::vector<double> times = race(runners, settings.race);
  table.add({name, std::to_string(threads), std::to_string(blocked.steps().at(0).time_steps),
             format_time(times[0]), format_ratio(times[0] / times[1]),
             times.size() > 2 ? format_ratio(times[0] / times[2]) : ""});
}

}  // namespace

std::string run_loops(const Settings& settings) {
  Table table({"Solver                    ", "Threads", "Steps in a pass", "Mullion", "over OpenMP",
               "over Devito"});
  for (const char* size : {"", "_in_l2"}) {
    for (const std::string solver : {"loop_heat2d", "loop_periodic_jacobi", "loop_wave3d"}) {
      if (!is_chosen(settings, solver + size)) continue;
      for (const int threads : settings.threads)
        race_solver(solver + size, threads, settings, table);
    }
  }
  return table.text();
}

}  // namespace mullion::bench
