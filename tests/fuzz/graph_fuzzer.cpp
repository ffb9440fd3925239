// Graph files, through planning. One that loads must also save, and load again as the same graph.
#include "mullion/interop/graph_file.h"
#include "tests/fuzz/mutation.h"
#include "tests/fuzz/planning.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  namespace ml = mullion;
  const auto graph =
      ml::fuzz::accepted(data, size, [](std::string_view json) { return ml::parse_graph(json); });
  if (!graph) return 0;
  ml::fuzz::plan_every_way(*graph);
  ml::fuzz::plan_parts_and_ranks(*graph);
  const std::string saved = ml::to_json(*graph);
  ml::fuzz::require(ml::to_json(ml::parse_graph(saved)) == saved, "saving changed the graph");
  return 0;
}

extern "C" std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size,
                                               std::size_t most, unsigned seed) {
  return mullion::fuzz::mutate_text(data, size, most, seed);
}
