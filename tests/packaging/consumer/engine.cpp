// Uses every layer of the engine: a move, a vectorised kernel and the executor.
#include <mullion/mullion.h>

#include <array>

namespace ml = mullion;

int main() {
  ml::Graph graph;
  const ml::Value x = graph.input<float>("x", {3});
  graph.output("y", ml::pad(x * 2, {{1, 1}}));

  const std::array<float, 3> in = {1, 2, 3};
  std::array<float, 5> out = {};
  ml::Executor(ml::plan(graph))
      .run({ml::View<const float>(in.data(), {3})}, {ml::View<float>(out.data(), {5})});
  return out == std::array<float, 5>{0, 2, 4, 6, 0} ? 0 : 1;
}
