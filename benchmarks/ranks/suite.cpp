// The solvers on two MPI ranks beside one process of two threads, and a model of many ranks.
#include <algorithm>
#include <sstream>

#include "benchmarks/harness/process.h"
#include "benchmarks/harness/report.h"
#include "benchmarks/suites/suites.h"
#include "mullion/core/detail/text.h"
#include "mullion/mullion.h"
#include "mullion/scheduler/ranks/messages.h"

namespace mullion::bench {
namespace {

// The network that the model assumes: about that of 100 Gbit InfiniBand.
constexpr double latency_us = 2;
constexpr double bytes_per_us = 12500;

constexpr const char* rank_timer = MULLION_BINARY_DIR "/mullion_time_ranks";

struct Taken {
  double us = 0;
  std::int64_t peak = 0;
  std::int64_t blocks = 0;

  bool operator<(const Taken& other) const { return us < other.us; }
};

Taken launch(const std::string& solver, int ranks, int threads) {
  std::istringstream line(output_of({MULLION_MPIEXEC, "--allow-run-as-root", "--bind-to", "none",
                                     "-n", std::to_string(ranks), rank_timer,
                                     MULLION_SOURCE_DIR "/benchmarks/loops/" + solver + ".json",
                                     std::to_string(threads)}));
  Taken taken;
  line >> taken.us >> taken.peak >> taken.blocks;
  return taken;
}

std::string race_ranks(const Settings& settings) {
  Table table({"Solver              ", "Two ranks", "One process", "Ratio", "A rank's peak",
               "Its blocks", "The process's peak"});
  for (const std::string solver : {"loop_heat2d", "loop_periodic_jacobi", "loop_wave3d"}) {
    if (!is_chosen(settings, solver)) continue;
    std::vector<Taken> shared;
    std::vector<Taken> alone;
    for (int round = 0; round < 3; ++round) {
      shared.push_back(launch(solver, 2, 1));
      alone.push_back(launch(solver, 1, 2));
    }
    std::sort(shared.begin(), shared.end());
    std::sort(alone.begin(), alone.end());
    table.add({solver, format_time(shared[1].us), format_time(alone[1].us),
               format_ratio(shared[1].us / alone[1].us), detail::byte_size(shared[1].peak),
               detail::byte_size(shared[1].blocks), detail::byte_size(alone[1].peak)});
  }
  return table.text();
}

// Diffusion, with the nearest neighbours on each axis and periodic borders.
Graph large_solver(const Shape& shape) {
  Graph graph;
  graph.output("end", iterate(graph.input<float>("u", shape), 1024, [&](const Value& u) {
                 Value next = u;
                 for (int axis = 0; axis < shape.rank(); ++axis) {
                   next += stencil(u, {3}, {0.1, -0.2, 0.1}, Border::wrap(), {.axes = {axis}});
                 }
                 return next;
               }));
  return graph;
}

std::string model_ranks() {
  Table table({"Grid              ", "Ranks", "            Block", "Steps in an exchange",
               "Messages a step", "Bytes a step", "Modelled time a step"});
  for (const Shape& shape : {Shape{131072, 131072}, Shape{4096, 4096, 4096}}) {
    for (const int ranks : {8, 64, 512, 4096}) {
      const detail::RankPlan plan =
          detail::plan_for_ranks(large_solver(shape), {.threads = 1}, {ranks});
      const detail::Exchange exchange = detail::exchanges_of(plan).at(0);
      const double messages = static_cast<double>(exchange.most.messages) / exchange.steps;
      const std::int64_t bytes = exchange.most.bytes / exchange.steps;
      table.add({detail::text(shape), std::to_string(ranks),
                 detail::text(shape_of(plan.holdings[0].blocks[0])), std::to_string(exchange.steps),
                 format_ratio(messages), detail::byte_size(bytes),
                 format_time(messages * latency_us + static_cast<double>(bytes) / bytes_per_us)});
    }
  }
  return table.text();
}

}  // namespace

std::string run_ranks(const Settings& settings) {
  const std::string measured = race_ranks(settings);
  return measured + "\nThis table is a model, and not a measurement:\n\n" + model_ranks();
}

}  // namespace mullion::bench
