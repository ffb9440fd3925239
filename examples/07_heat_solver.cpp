// A solver: the steady temperature of a heated plate, which is periodic across and cooled above and
// below. One step is a small graph, and `iterate_until` repeats it until nothing changes any more.
// The engine fills the ghost cells, and takes many steps in each pass over memory.
#include <mullion/mullion.h>

#include <cmath>
#include <iostream>

namespace ml = mullion;

int main() {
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

  const ml::Plan plan = ml::plan(graph);
  ml::Tensor cold = plan.allocate("start");
  ml::Tensor heat = plan.allocate("heating");
  ml::Tensor temperature = plan.allocate("steady");
  ml::Tensor taken = plan.allocate("steps");

  // This pattern fits both borders, so the answer is the same pattern times a known factor.
  const double down = std::acos(-1) / (rows + 1);
  const double across = 2 * std::acos(-1) / columns;
  const double factor = 1 / (4 - 2 * std::cos(down) - 2 * std::cos(across));
  for (int y = 0; y < rows; ++y) {
    for (int x = 0; x < columns; ++x) {
      heat.view<double>()(y, x) = std::sin(down * (y + 1)) * std::cos(across * x);
    }
  }

  ml::Executor(plan).run({cold, heat}, {temperature, taken});

  std::cout << "It settled in " << taken.view<std::int64_t>()() << " steps\n";
  for (int y = 0; y < rows; ++y) {
    for (int x = 0; x < columns; ++x) {
      const double error = temperature.view<double>()(y, x) - factor * heat.view<double>()(y, x);
      if (!(std::abs(error) < 1e-9)) return 1;
    }
  }
  return taken.view<std::int64_t>()() < most_steps ? 0 : 1;
}
