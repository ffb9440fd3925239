// What every command starts from: the graph, and what the flags say about it.
#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "cli/arguments.h"
#include "mullion/core/detail/text.h"
#include "mullion/scheduler/plan.h"

namespace mullion::cli {

using Files = std::map<std::string, std::filesystem::path>;  // By tensor name.

struct Job {
  Graph graph;
  Files inputs;                          // Only those that are inputs of the graph.
  std::map<std::string, Tensor> loaded;  // Those that an import has read already.
  PlanOptions options;                   // With the first of the schedules.
  std::vector<Schedule> schedules;       // One for each --schedule, or else the default.
};

Job load_job(const Arguments& args);
// To standard error.
void print_warnings(const Plan& plan);

// Calls `work`, and puts the input's name in front of any error.
template <class Work>
Tensor with_input(const std::string& name, const Work& work) {
  try {
    return work();
  } catch (const Error& error) {
    detail::fail(error.code(), "input ", detail::quote(name), ": ", error.what());
  }
}

// The files of --input and of --output.
Files input_files(const Arguments& args);
Files output_files(const Arguments& args, const Graph& graph);

}  // namespace mullion::cli
