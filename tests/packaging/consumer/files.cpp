// Uses the optional library, and through it JSON, libpng and libjpeg.
#include <mullion/interop/graph_file.h>
#include <mullion/interop/tensor_file.h>
#include <mullion/mullion.h>

namespace ml = mullion;

int main() {
  const ml::Plan plan = ml::plan(ml::parse_graph(R"({
    "version": 1,
    "inputs": [{"name": "x", "dtype": "u8", "shape": [2, 2, 3]}],
    "ops": [{"op": "add", "in": ["x"], "out": ["y"], "scalar": 7}],
    "outputs": ["y"]})"));
  ml::Tensor black = plan.allocate("x");
  ml::Tensor grey = plan.allocate("y");
  ml::Executor(plan).run({black}, {grey});
  ml::save_tensor("grey.png", grey.view());
  return ml::load_tensor("grey.png").view<std::uint8_t>()(1, 1, 2) == 7 ? 0 : 1;
}
