// How long planning takes: for each workload, and as graphs grow.
#include <utility>

#include "benchmarks/harness/report.h"
#include "benchmarks/harness/workload_files.h"
#include "benchmarks/peers/peers.h"
#include "benchmarks/suites/suites.h"

namespace mullion::bench {
namespace {

// Elementwise ops, stencils and moves take turns, so that every pass of the planner has work.
Value mixed_op(const Value& x, int index) {
  switch (index % 4) {
    case 0:
      return stencil(x, {3}, {0.25, 0.5, 0.25}, Border::edge());
    case 1:
      return roll(x, {1});
    case 2:
      return x * 0.5;
    default:
      return abs(x);
  }
}

Value chain(const Value& input, int ops) {
  Value x = input;
  for (int index = 0; index < ops; ++index) x = mixed_op(x, index);
  return x;
}

Value fan(const Value& x, int ops) {
  std::vector<Value> branches;
  for (int index = 1; index < ops; ++index) branches.push_back(mixed_op(x, index));
  return concat(branches, 0);
}

Value ladder(const Value& input, int ops) {
  Value x = input;
  for (int rung = 0; rung < ops / 3; ++rung) x = mixed_op(x, rung) + mixed_op(x, rung + 1);
  return x;
}

using Topology = Value (*)(const Value& input, int ops);

Graph grow_graph(Topology topology, int ops) {
  Graph graph;
  graph.output("y", topology(graph.input<float>("x", {64, 64}), ops));
  return graph;
}

Variant planner(const Graph& graph, const PlanOptions& options) {
  return {"plan", [&graph, options] { plan(graph, options); }};
}

}  // namespace

std::string run_large_graphs(const Settings& settings) {
  const std::pair<const char*, Topology> topologies[] = {
      {"chain", chain}, {"fan", fan}, {"diamonds", ladder}};
  Table table({"Graph", "Schedule", "10,000 ops", "100,000 ops", "Growth"});
  for (const auto& [name, topology] : topologies) {
    if (!is_chosen(settings, name)) continue;
    const Graph small = grow_graph(topology, 10'000);
    const Graph large = grow_graph(topology, 100'000);
    for (const Strategy strategy : {Strategy::aliased, Strategy::automatic}) {
      const PlanOptions options = dense_options(settings.threads.back(), strategy);
      const std::vector<double> times =
          race({planner(small, options), planner(large, options)}, {.rounds = 3});
      table.add({name, std::string(name_of(strategy)), format_time(times[0]), format_time(times[1]),
                 format_ratio(times[1] / times[0])});
    }
  }
  return table.text();
}

std::string run_planning(const Settings& settings) {
  Table table({"Workload", "Planning", "Halide's first compile", "Halide over Mullion"});
  for (const std::string& name : settings.workloads) {
    const Workload workload(name, load_workload(name), settings.threads.back());
    const Variant runner = planner(workload.graph(), dense_options(workload.threads()));
    const double us = race({runner}, {.turn_us = 5'000}).front();
    std::vector<std::string> cells = {name, format_time(us), "", ""};
#ifdef MULLION_HAS_HALIDE
    if (std::count(settings.peers.begin(), settings.peers.end(), "halide") > 0) {
      const double compile_us = halide_first_compile_us(workload);
      cells[2] = format_time(compile_us);
      cells[3] = format_ratio(compile_us / us);
    }
#endif
    table.add(cells);
  }
  return table.text();
}

}  // namespace mullion::bench
