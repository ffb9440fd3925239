// Runs graphs on vectors.
#pragma once

#include <array>
#include <cstddef>
#include <numeric>
#include <vector>

#include "mullion/mullion.h"

namespace mullion::test {

inline constexpr std::array all_strategies = {Strategy::stepwise, Strategy::aliased,
                                              Strategy::fused, Strategy::automatic};

// 0, 1, 2, ...
template <class T>
std::vector<T> ramp(const Shape& shape) {
  std::vector<T> values(volume(shape));
  std::iota(values.begin(), values.end(), T{0});
  return values;
}

// The row-major values of the graph's one output, given those of its inputs.
template <class Out, class In = Out>
std::vector<Out> run_graph(const Graph& graph, std::vector<std::vector<In>> inputs,
                           const PlanOptions& options = {}) {
  std::vector<Binding> bindings;
  for (const Value& input : graph.inputs()) {
    bindings.emplace_back(AnyView(inputs.at(bindings.size()).data(), input.type(), input.shape()));
  }
  const Value output = graph.outputs().at(0);
  std::vector<Out> result(volume(output.shape()));
  const Binding binding(AnyView(result.data(), output.type(), output.shape()));
  Executor(plan(graph, options)).run(bindings, std::span(&binding, 1));
  return result;
}

}  // namespace mullion::test
