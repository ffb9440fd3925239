// The solver of example 07 on any number of MPI ranks. The graph is the same, and so are the bits.
// Each rank holds only its own block, and the engine works out what they send each other.
//
//   mpirun -n 4 build/example_13_distributed_solver
#include <mullion/mpi/distributed.h>
#include <mullion/mullion.h>

#include <cmath>
#include <iostream>

namespace ml = mullion;

bool solve() {
  constexpr int rows = 24;
  constexpr int columns = 40;
  constexpr double rate = 0.2;
  constexpr int most_steps = 100'000;
  constexpr int steps_between_tests = 50;

  ml::Graph graph;
  const ml::Value start = graph.input<double>("start", {rows, columns});
  const ml::Value heating = graph.input<double>("heating", {rows, columns});
  const auto step = [&](const ml::Value& now) {
    const ml::Border cold_and_wrap = {{ml::Mode::constant, ml::Mode::wrap}};
    const ml::Value flow = ml::stencil(now, {3, 3}, {0, 1, 0, 1, -4, 1, 0, 1, 0}, cold_and_wrap);
    return now + (flow + heating) * rate;
  };
  const auto has_settled = [](const ml::Value& before, const ml::Value& after) {
    return ml::reduce(ml::abs(after - before), ml::Reduction::max, {0, 1}) < 1e-12;
  };
  const auto [steady, steps] =
      ml::iterate_until(start, most_steps, step, has_settled, steps_between_tests);
  graph.output("steady", steady);
  graph.output("steps", steps);

  ml::DistributedExecutor executor(MPI_COMM_WORLD, graph);
  const ml::Box own = executor.block("steady");  // Tensors of one shape are divided alike.
  ml::Tensor cold(ml::DType::f64, shape_of(own));
  ml::Tensor heat(ml::DType::f64, shape_of(own));
  ml::Tensor temperature(ml::DType::f64, shape_of(own));
  ml::Tensor taken(ml::DType::i64, {});
  const auto in_plate = [&](ml::Tensor& block) {
    return block.view<double>().placed_at({own[0].lo, own[1].lo});
  };

  // This pattern fits both borders, so the answer is the same pattern times a known factor.
  const double down = std::acos(-1) / (rows + 1);
  const double across = 2 * std::acos(-1) / columns;
  const double factor = 1 / (4 - 2 * std::cos(down) - 2 * std::cos(across));
  for (const std::int64_t y : own[0]) {
    for (const std::int64_t x : own[1]) {
      in_plate(heat)(y, x) = std::sin(down * (y + 1)) * std::cos(across * x);
    }
  }

  executor.run({cold, heat}, {temperature, taken});

  std::cout << own << " settled in " << taken.view<std::int64_t>()() << " steps\n";
  for (const std::int64_t y : own[0]) {
    for (const std::int64_t x : own[1]) {
      const double error = in_plate(temperature)(y, x) - factor * in_plate(heat)(y, x);
      if (!(std::abs(error) < 1e-9)) return false;
    }
  }
  return taken.view<std::int64_t>()() < most_steps;
}

int main(int argc, char** argv) {
  int provided = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
  const bool solved = solve();
  MPI_Finalize();
  return solved ? 0 : 1;
}
