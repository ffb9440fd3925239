// What every command starts from: the graph, and what the flags say about it.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "cli/arguments.h"
#include "cli/inputs.h"
#include "mullion/scheduler/plan.h"

namespace mullion::cli {

struct Job {
  Graph graph;
  Inputs inputs;                    // Only those that are inputs of the graph.
  PlanOptions options;              // With the first of the schedules.
  std::vector<Schedule> schedules;  // One for each --schedule, or else the default.
};

Job load_job(const Arguments& args);
// To standard error.
void print_warnings(const Plan& plan);

// The files of --input.
Files input_files(const Arguments& args);
// The values of a flag that takes NAME=VALUE for outputs.
Files by_output(std::string_view flag, const std::vector<std::string>& pairs, const Graph& graph);

}  // namespace mullion::cli
