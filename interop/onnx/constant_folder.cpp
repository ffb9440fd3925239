#include "mullion/interop/onnx/constant_folder.h"

#include <algorithm>

#include "mullion/scheduler/executor.h"
#include "mullion/windows/detail/access.h"
#include "mullion/windows/detail/graph_data.h"

namespace mullion::detail::importer {
namespace {

constexpr std::int64_t spare_per_stored_byte = 32;
constexpr std::int64_t bytes_of_a_fold = 4096;  // Stands for the time that planning takes.
constexpr std::int64_t always_small = 65'536;   // In elements.

std::int64_t stored_bytes(const std::vector<ModelConstant>& constants) {
  std::int64_t bytes = 0;
  for (const ModelConstant& constant : constants) {
    if (constant.tensor) {
      bytes += volume(constant.tensor->shape()) * size_of(constant.tensor->type().dtype);
    }
  }
  return bytes;
}

double largest_border(const Graph& graph) {
  const GraphLists& lists = GraphAccess::lists(graph);
  double largest = 0;
  for (const auto& node : lists.nodes)
    largest = std::max(largest, detail::largest_border(*node, lists.tensors));
  return largest;
}

// The bytes of all its tensors, unless one, or its border, has more elements than its constants
// together.
std::optional<std::int64_t> bytes_unless_growing(const Graph& graph) {
  std::int64_t given = 0;
  for (const Value& value : graph.values()) {
    if (GraphAccess::info(value).producer < 0) given += volume(value.shape());
  }
  if (largest_border(graph) > 2.0 * static_cast<double>(std::max(given, always_small)))
    return std::nullopt;
  std::int64_t bytes = 0;
  for (const Value& value : graph.values()) {
    if (volume(value.shape()) > std::max(given, always_small)) return std::nullopt;
    bytes += volume(value.shape()) * size_of(value.type().dtype);
  }
  return bytes;
}

// Computes those results that are values of `graph`, which has no inputs.
Results evaluated(Graph& graph, Results results) {
  std::vector<Binding> outputs;
  for (ModelValue& result : results) {
    if (result.known) continue;
    graph.output(result.value);
    Tensor tensor(result.dtype(), result.shape());
    outputs.emplace_back(tensor.view());
    result = std::move(tensor);
  }
  if (!outputs.empty()) {
    Executor(plan(graph, {.schedule = {Strategy::stepwise}, .threads = 1})).run({}, outputs);
  }
  return results;
}

}  // namespace

ConstantFolder::ConstantFolder(const Model& model, const NameSet& reserved) : reserved_(reserved) {
  std::int64_t bytes = stored_bytes(model.initializers);
  for (const ModelNode& node : model.nodes) bytes += stored_bytes(node.tensors);
  spare_bytes_ += bytes * spare_per_stored_byte;
}

Results ConstantFolder::fold(const Build& build) {
  Target scratch(reserved_);
  Results results = build(scratch);
  for (const Value& value : scratch.graph().values()) {
    needed_.spend(volume(value.shape()), size_of(value.type().dtype));
  }
  needed_.spend(static_cast<std::int64_t>(std::min(largest_border(scratch.graph()), 0x1p62)), 8);
  return evaluated(scratch.graph(), std::move(results));
}

std::optional<Results> ConstantFolder::fold_if_cheap(const Build& build) {
  if (spare_bytes_ <= 0) return std::nullopt;
  Target scratch(reserved_);
  Results results = build(scratch);
  if (scratch.graph().values().empty()) return results;
  const std::optional<std::int64_t> bytes = bytes_unless_growing(scratch.graph());
  if (!bytes) return std::nullopt;
  spare_bytes_ -= *bytes + bytes_of_a_fold;
  if (spare_bytes_ < 0) return std::nullopt;
  return evaluated(scratch.graph(), std::move(results));
}

}  // namespace mullion::detail::importer
