// Build a graph, plan it once, and run it on your own memory.
#include <mullion/mullion.h>

#include <iostream>
#include <vector>

namespace ml = mullion;

int main() {
  // Each op is checked as it is added. Nothing is computed yet.
  ml::Graph graph;
  const ml::Value x = graph.input<float>("x", {2, 3});
  const ml::Value padded = ml::pad(x, {{1, 1}}, {.border = ml::Border::edge()});
  graph.output("y", padded * 10 + 1);

  // The plan says what will run, and what will be stored where.
  const ml::Plan plan = ml::plan(graph);
  std::cout << plan;

  // An executor owns the workspace, and runs any number of times without allocating.
  std::vector<float> input = {1, 2, 3, 4, 5, 6};
  std::vector<float> output(2 * 5);
  ml::Executor executor(plan);
  executor.run({ml::View(input.data(), {2, 3})}, {ml::View(output.data(), {2, 5})});

  return output == std::vector<float>{11, 11, 21, 31, 31, 41, 41, 51, 61, 61} ? 0 : 1;
}
