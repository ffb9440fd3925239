#include "mullion/scheduler/passes/peaks.h"

#include <algorithm>
#include <numeric>

#include "mullion/scheduler/passes/program.h"

namespace mullion::detail {
namespace {

std::vector<std::int64_t> bytes_in_use(const PlanData& plan) {
  std::vector<std::int64_t> bytes(plan.waves.size() + 1);
  for (const BufferRecord& buffer : plan.buffers) {
    bytes[buffer.first_wave] += buffer.bytes;
    bytes[buffer.last_wave + 1] -= buffer.bytes;
  }
  std::partial_sum(bytes.begin(), bytes.end(), bytes.begin());
  return bytes;
}

void add_results(const Node& node, const GraphLists& graph, std::vector<int>& tensors) {
  for (const auto& part : node.parts) add_results(*part, graph, tensors);
  for (const int output : node.outputs) {
    const int producer = output < std::ssize(graph.tensors) ? graph.tensors[output].producer : -1;
    if (producer >= 0 && kernel_of(*graph.nodes[producer]) != nullptr) tensors.push_back(output);
  }
}

}  // namespace

bool add_tensors_at_peaks(const PlanData& plan, const GraphLists& users_graph, std::int64_t limit,
                          std::vector<int>& tensors) {
  const std::vector<std::int64_t> bytes = bytes_in_use(plan);
  // Gaps between buffers can pass the limit when no wave does. Then the fullest waves are taken.
  const std::int64_t peak = std::min(limit + 1, *std::max_element(bytes.begin(), bytes.end()));
  const std::size_t known = tensors.size();
  for (std::size_t wave = 0; wave < plan.waves.size(); ++wave) {
    if (bytes[wave] < peak) continue;
    for (int step = plan.waves[wave].first; step < plan.waves[wave].end; ++step) {
      const auto* tiled = std::get_if<TiledStep>(&plan.steps[step].work);
      if (tiled == nullptr) continue;
      for (const Stage& stage : tiled->stages) add_results(*stage.node, users_graph, tensors);
    }
  }
  std::sort(tensors.begin(), tensors.end());
  tensors.erase(std::unique(tensors.begin(), tensors.end()), tensors.end());
  return tensors.size() > known;
}

}  // namespace mullion::detail
