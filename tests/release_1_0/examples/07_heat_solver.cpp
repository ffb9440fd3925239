// Ghost cells: heat on a plate that is periodic across and has insulating walls above and below.
// The engine fills the ghost cells, in the padding of two buffers that swap roles each step.
#include <mullion/mullion.h>

#include <cmath>
#include <iostream>
#include <utility>

namespace ml = mullion;

int main() {
  constexpr int rows = 24;
  constexpr int columns = 40;
  constexpr double rate = 0.2;
  constexpr int steps = 200;

  ml::Graph graph;
  const ml::Value now = graph.input<double>("now", {rows, columns});
  const ml::Border walls_and_wrap = {{ml::Mode::symmetric, ml::Mode::wrap}};
  const ml::Value flow = ml::stencil(now, {3, 3}, {0, 1, 0, 1, -4, 1, 0, 1, 0}, walls_and_wrap);
  graph.output("next", now + flow * rate);

  const ml::Plan plan = ml::plan(graph);
  ml::Tensor current = plan.allocate("now");
  ml::Tensor next = plan.allocate("now");  // It will be the input too, so it gets that padding.

  // This wave fits both borders, so it keeps its shape and fades by a known factor each step.
  const double down = std::acos(-1) / rows;
  const double across = 2 * std::acos(-1) / columns;
  const auto wave = [&](int y, int x) { return std::cos(down * (y + 0.5)) * std::sin(across * x); };
  for (int y = 0; y < rows; ++y) {
    for (int x = 0; x < columns; ++x) current.view<double>()(y, x) = wave(y, x);
  }

  ml::Executor executor(plan);
  for (int step = 0; step < steps; ++step) {
    executor.run({current}, {next});
    std::swap(current, next);
  }

  const double left = std::pow(1 + rate * (2 * std::cos(down) + 2 * std::cos(across) - 4), steps);
  std::cout << "After " << steps << " steps, " << left << " of the wave is left\n";
  for (int y = 0; y < rows; ++y) {
    for (int x = 0; x < columns; ++x) {
      if (!(std::abs(current.view<double>()(y, x) - left * wave(y, x)) < 1e-12)) return 1;
    }
  }
  return 0;
}
