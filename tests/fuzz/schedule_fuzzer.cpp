// Schedule files for one graph, through planning. "GRAPH" stands for that graph's fingerprint.
#include <string>

#include "mullion/interop/schedule_file.h"
#include "mullion/kernels/ops.h"
#include "tests/fuzz/mutation.h"
#include "tests/fuzz/planning.h"

namespace {

namespace ml = mullion;

ml::Graph scheduled_graph() {
  ml::Graph graph;
  const ml::Value x = graph.input<float>("x", {3, 200, 300});
  const ml::Value a = ml::stencil(x, {3}, {1, 2, 1}, ml::Border::reflect()).named("a");
  const ml::Value b = ml::pool(a, ml::Reduction::max, {3, 3}, ml::Border::edge()).named("b");
  const ml::Value c = ml::pad((x - b).named("d"), {{1, 1}, {2, 2}}).named("c");
  graph.output("y", ml::resize(c, {90, 90}, ml::Interpolation::linear));
  graph.output("z", ml::reduce(b, ml::Reduction::sum, {0}));
  return graph;
}

std::string with_fingerprint(std::string text, const ml::Graph& graph) {
  static const std::string plain = ml::to_json(ml::Schedule(), graph);
  constexpr std::string_view field = R"("graph": ")";
  const std::size_t start = plain.find(field) + field.size();
  const std::size_t at = text.find("GRAPH");
  if (at != std::string::npos) text.replace(at, 5, plain, start, plain.find('"', start) - start);
  return text;
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const ml::Graph graph = scheduled_graph();
  const auto schedule = ml::fuzz::accepted(data, size, [](std::string_view text) {
    return ml::parse_schedule(with_fingerprint(std::string(text), graph), graph);
  });
  if (!schedule) return 0;
  ml::fuzz::plan_and_print(graph, *schedule);
  ml::fuzz::require(ml::parse_schedule(ml::to_json(*schedule, graph), graph) == *schedule,
                    "saving changed the schedule");
  return 0;
}

extern "C" std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size,
                                               std::size_t most, unsigned seed) {
  return mullion::fuzz::mutate_text(data, size, most, seed);
}
