// The solvers of this folder as plain loop nests with OpenMP, as their authors would write them:
// arrays with ghost cells that swap roles, and one pass over memory for each step.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string_view>

#include "mullion/core/view.h"

namespace mullion::bench {

struct PlainSolver {
  std::function<void()> advance;  // By all the steps, from wherever it has got to.
  std::function<void(std::span<const AnyView> outputs)> store;
};

// It starts from a copy of the inputs. `name` is that of the graph.
PlainSolver plain_solver(std::string_view name, std::span<const AnyView> inputs, std::int64_t steps,
                         int threads);

}  // namespace mullion::bench
