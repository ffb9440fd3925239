#include "mullion/windows/detail/receptive_field.h"

#include <algorithm>

#include "mullion/windows/detail/propagate.h"

namespace mullion::detail {

std::vector<ReceptiveField> receptive_fields(const Graph& graph) {
  const GraphLists& lists = GraphAccess::lists(graph);
  const std::size_t most = std::max<std::size_t>(16, 4'000'000 / (lists.tensors.size() + 1));
  std::vector<ReceptiveField> fields;
  std::vector<Demand> demand;
  for (const int output : std::span(lists.outputs).first(std::min(most, lists.outputs.size()))) {
    const TensorInfo& tensor = lists.tensors[output];
    if (volume(tensor.shape) == 0) continue;
    demand.assign(lists.tensors.size(), std::nullopt);
    Box& centre = demand[output].emplace();
    for (const std::int64_t extent : tensor.shape) centre.push_back({extent / 2, extent / 2 + 1});
    for (int node = tensor.producer; node >= 0; --node)
      add_demand(*lists.nodes[node], lists.tensors, demand);
    for (const int input : lists.inputs) {
      if (demand[input])
        fields.push_back({tensor.name, lists.tensors[input].name, shape_of(*demand[input])});
    }
  }
  return fields;
}

}  // namespace mullion::detail
