// Layers of networks, beside the most fused multiply-adds that a core can do.
#include <array>
#include <string>
#include <vector>

#include "benchmarks/harness/report.h"
#include "benchmarks/harness/workload.h"
#include "benchmarks/suites/suites.h"

namespace mullion::bench {
namespace {

#if defined(__AVX512F__)
constexpr int widest_lanes = 16;
#elif defined(__AVX__)
constexpr int widest_lanes = 8;
#else
constexpr int widest_lanes = 4;
#endif
using Widest = float __attribute__((vector_size(4 * widest_lanes)));

// Enough independent sums to hide their latency, and few enough for 16 registers.
constexpr int peak_sums = 14;
constexpr int peak_turns = 1 << 20;
constexpr double peak_products = 1.0 * widest_lanes * peak_sums * peak_turns;

// Touches no memory.
void run_at_peak() {
  static volatile float seed = 0.5f;
  const Widest factor = Widest{} + seed;
  std::array<Widest, peak_sums> sums;
  for (Widest& sum : sums) sum = Widest{} + seed;
  for (int turn = 0; turn < peak_turns; ++turn) {
#pragma GCC unroll 16
    for (Widest& sum : sums) sum = sum * factor + factor;
  }
  Widest all = {};
  for (const Widest& sum : sums) all += sum;
  float total = 0;
  for (int lane = 0; lane < widest_lanes; ++lane) total += all[lane];
  seed = total / (2 * widest_lanes * peak_sums);
}

struct LayerCase {
  const char* name;
  std::int64_t side;
  std::int64_t inputs;
  std::int64_t outputs;
  std::int64_t size;
  std::int64_t groups = 1;
  int depth = 1;
};

constexpr LayerCase layer_cases[] = {
    {"3x3, 64 to 64, 56 x 56", 56, 64, 64, 3},
    {"3x3, 64 to 64, 512 x 512", 512, 64, 64, 3},
    {"the same, 8 deep", 512, 64, 64, 3, 1, 8},
    {"3x3, 64 to 3, 512 x 512", 512, 64, 3, 3},
    {"1x1, 256 to 256, 56 x 56", 56, 256, 256, 1},
    {"depthwise 3x3, 64, 56 x 56, 8 deep", 56, 64, 64, 3, 64, 8},
};

Graph layer_graph(const LayerCase& layer) {
  Graph graph;
  Value y = graph.input<float>("x", {1, layer.inputs, layer.side, layer.side});
  const Shape shape = {layer.outputs, layer.inputs / layer.groups, layer.size, layer.size};
  std::vector<float> values(volume(shape));
  for (std::size_t k = 0; k < values.size(); ++k)
    values[k] = static_cast<float>(k % 7) / 64 - 0.04f;
  const Margin half{layer.size / 2, layer.size / 2};
  for (int k = 0; k < layer.depth; ++k) {
    const Value weights =
        graph.constant("w" + std::to_string(k), View<float>(values.data(), shape));
    y = max(conv(y, weights, {.pads = {half, half}, .groups = layer.groups}), 0);
  }
  graph.output("y", y);
  return graph;
}

}  // namespace

std::string run_layers(const Settings& settings) {
  Table table({"Layer                             ", "Threads", "Mullion", "of the peak"});
  for (const LayerCase& layer : layer_cases) {
    if (!is_chosen(settings, layer.name)) continue;
    const std::int64_t products = layer.depth * layer.side * layer.side * layer.outputs *
                                  layer.inputs / layer.groups * layer.size * layer.size;
    for (const int threads : settings.threads) {
      Workload workload(layer.name, layer_graph(layer), threads);
      const Variant ours = workload.runner(workload.plan());
      workload.check(ours);
      const std::vector<double> times = race({ours, {"peak", run_at_peak}}, settings.race);
      const double least_us = times[1] * static_cast<double>(products) / peak_products / threads;
      table.add({layer.name, std::to_string(threads), format_time(times[0]),
                 format_ratio(least_us / times[0])});
    }
  }
  return table.text();
}

}  // namespace mullion::bench
