#include "benchmarks/harness/pipeline_files.h"

#include <algorithm>
#include <array>
#include <fstream>
#include <nlohmann/json.hpp>
#include <sstream>

#include "benchmarks/harness/process.h"

namespace mullion::bench {
namespace {

// What is over a multiple of 16 is taken for padding or channels, and stays as it is.
void double_extents(nlohmann::json& entries) {
  for (nlohmann::json& entry : entries) {
    for (const char* field : {"shape", "sizes"}) {
      if (!entry.contains(field)) continue;
      for (nlohmann::json& extent : entry[field])
        extent = extent.get<int>() + extent.get<int>() / 16 * 16;
    }
  }
}

std::filesystem::path write_second_shape(const std::filesystem::path& file) {
  nlohmann::json graph = nlohmann::json::parse(std::ifstream(file));
  double_extents(graph.at("inputs"));
  double_extents(graph.at("ops"));
  std::filesystem::path second = MULLION_BINARY_DIR "/second_shape.json";
  std::ofstream(second) << graph;
  return second;
}

}  // namespace

std::vector<std::filesystem::path> pipeline_files() {
  std::vector<std::filesystem::path> files(
      std::filesystem::directory_iterator(MULLION_SOURCE_DIR "/benchmarks/pipelines"), {});
  std::sort(files.begin(), files.end());
  return files;
}

PlanningTimes time_first_plans(const std::filesystem::path& file, int threads) {
  const std::filesystem::path second = write_second_shape(file);
  std::array<PlanningTimes, 9> samples;
  for (PlanningTimes& sample : samples) {
    std::istringstream printed(output_of(
        {MULLION_BINARY_DIR "/mullion_first_plan", std::to_string(threads), file, second}));
    std::array<double, 4> us = {};
    for (double& time : us) printed >> time;
    sample = {us[0] + us[1], us[2] + us[3], us[3]};
  }
  const auto median = [&](double PlanningTimes::*time) {
    std::ranges::sort(samples, {}, time);
    return samples[samples.size() / 2].*time;
  };
  return {median(&PlanningTimes::first_us), median(&PlanningTimes::second_us),
          median(&PlanningTimes::second_plan_us)};
}

}  // namespace mullion::bench
