// A stencil of your own, in plain loops with no edge cases, on a tensor that is padded for it.
#include <mullion/mullion.h>

#include <cstdint>
#include <iostream>

namespace ml = mullion;

int main() {
  // Fills one tile. `in` covers the tile and the declared window around it.
  const auto laplace = [](ml::View<float> out, ml::View<const float> in) {
    for (const std::int64_t y : out.box()[0]) {
      for (const std::int64_t x : out.box()[1]) {
        out(y, x) = in(y - 1, x) + in(y + 1, x) + in(y, x - 1) + in(y, x + 1) - 4 * in(y, x);
      }
    }
  };

  ml::Graph graph;
  const ml::Value image = graph.input<float>("image", {48, 64});
  const ml::AccessWindow window = ml::relative({{-1, 1}, {-1, 1}});
  graph.output("edges",
               ml::apply<float>("laplace", ml::reads(image, window, ml::Border::edge()), laplace));

  // The padding follows from the window. With it, the kernel reads the tensor where it lies.
  const ml::Plan plan = ml::plan(graph);
  ml::Tensor input = plan.allocate("image");
  ml::Tensor output = plan.allocate("edges");
  std::cout << "The image is padded by " << input.padding() << "\n";

  input.view<float>()(0, 0) = 1;
  input.view<float>()(20, 30) = 1;
  ml::Executor(plan).run({input}, {output});

  // The border repeats the corner, so two of its neighbours equal it.
  const ml::View<float> edges = output.view<float>();
  return edges(20, 30) == -4 && edges(20, 31) == 1 && edges(0, 0) == -2 ? 0 : 1;
}
