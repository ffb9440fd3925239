// Runs a graph of one output through a plan, on guarded memory.
#pragma once

#include <gtest/gtest.h>

#include <bit>
#include <vector>

#include "mullion/mullion.h"
#include "tests/kernels/direct_call.h"

namespace mullion::test {

// On one thread and dense memory; or, with `random`, under any schedule and tile, on any layout.
inline ElementBits run_planned(const Graph& graph, const std::vector<ElementBits>& inputs,
                               Random* random = nullptr) {
  PlanOptions options{.threads = 1};
  if (random != nullptr) {
    options = {.schedule = {Strategy(random->below(4))}, .threads = 2, .layout = Layout::any};
    for (int axis = random->below(4); axis > 0; --axis) {
      options.schedule.tile.push_back(random->pick({3, 20, 300, 5000}));
    }
  }
  std::vector<GuardedOperand> operands;
  std::vector<Binding> bindings;
  for (const Value& input : graph.inputs()) {
    GuardedOperand& operand = operands.emplace_back(input.type().dtype, input.shape(), random);
    operand.write(inputs.at(bindings.size()));
    bindings.emplace_back(operand.view());
  }
  const Value y = graph.outputs().at(0);
  const GuardedOperand out(y.type().dtype, y.shape(), random);
  const Binding result(out.view());
  Executor(plan(graph, options)).run(bindings, std::span(&result, 1));
  EXPECT_TRUE(out.guards_are_intact());
  return out.read();
}

// The bits of a number that the type, an integer or f32 or f64, can hold.
inline std::uint64_t bits_for(DType type, double number) {
  if (type == DType::f64) return std::bit_cast<std::uint64_t>(number);
  if (type == DType::f32) return std::bit_cast<std::uint32_t>(static_cast<float>(number));
  return static_cast<std::int64_t>(number) & detail::all_ones(size_of(type));
}

}  // namespace mullion::test
