// The graphs in benchmarks/pipelines/. A name's first word is its set: float_diffusion is in float.
#pragma once

#include <filesystem>
#include <vector>

namespace mullion::bench {

// In the order of their names.
std::vector<std::filesystem::path> pipeline_files();

// Medians over several fresh processes, each of which builds and plans the graph, and then the
// same graph on tensors about twice as long.
struct PlanningTimes {
  double first_us = 0;
  double second_us = 0;
  double second_plan_us = 0;  // Without building.
};
PlanningTimes time_first_plans(const std::filesystem::path& file, int threads);

}  // namespace mullion::bench
