// Tensor files: .npy, and also PNG, JPEG and TIFF, since a file is recognised by its content.
#include "mullion/interop/tensor_file.h"
#include "tests/fuzz/mutation.h"
#include "tests/fuzz/planning.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  namespace ml = mullion;
  const auto tensor = ml::fuzz::accepted(
      data, size, [](std::string_view bytes) { return ml::parse_tensor(bytes); });
  if (!tensor) return 0;
  ml::Tensor::copy_of(tensor->view());  // Reads every element that the file claims to have.
  ml::Graph graph;
  graph.output("y", graph.input("x", tensor->type(), tensor->shape()));
  ml::fuzz::plan_and_print(graph, {});
  return 0;
}

extern "C" std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size,
                                               std::size_t most, unsigned seed) {
  return mullion::fuzz::mutate_text(data, size, most, seed);
}
