// Schedules change how a graph runs, never what it computes. Time some, and compare their results.
#include <mullion/mullion.h>

#include <cstddef>
#include <iostream>
#include <vector>

namespace ml = mullion;

int main() {
  const ml::Shape shape = {720, 1280};
  ml::Graph graph;
  const ml::Value x = graph.input<float>("x", shape);
  const std::vector<double> taps = {0.25, 0.5, 0.25};
  const ml::Value across = ml::stencil(x, {1, 3}, taps, ml::Border::reflect());
  const ml::Value blurred = ml::stencil(across, {3, 1}, taps, ml::Border::reflect());
  graph.output("sharp", x + (x - blurred) * 1.5);

  const std::vector<ml::Schedule> schedules = {
      {ml::Strategy::stepwise},
      {ml::Strategy::aliased},
      {.strategy = ml::Strategy::fused, .tile = {16, 256}},
      {ml::Strategy::automatic},
  };
  std::vector<ml::Plan> plans;
  plans.reserve(schedules.size());
  for (const ml::Schedule& schedule : schedules) plans.push_back(ml::plan(graph, {schedule}));
  std::cout << ml::measure(plans, {.seconds = 0.3});

  std::vector<float> input(ml::volume(shape));
  for (std::size_t k = 0; k < input.size(); ++k) input[k] = static_cast<float>(k * k % 251) / 7;
  const auto result_of = [&](const ml::Plan& plan) {
    std::vector<float> output(input.size());
    ml::Executor(plan).run({ml::View(input.data(), shape)}, {ml::View(output.data(), shape)});
    return output;
  };
  const std::vector<float> baseline = result_of(plans[0]);
  for (const ml::Plan& plan : plans) {
    if (result_of(plan) != baseline) return 1;
  }
  return 0;
}
