// A model inside another graph. It is imported alone, and its ops are then added once more, so a
// model that is refused leaves that graph as it was.
#include <algorithm>

#include "mullion/interop/io/file_bytes.h"
#include "mullion/interop/onnx/import.h"
#include "mullion/interop/onnx/lowering.h"
#include "mullion/windows/detail/graph_data.h"

namespace mullion {
namespace detail::importer {
namespace {

// "net/", or "net_2/" if a name in the graph starts with that.
std::string free_prefix(const std::string& stem, const GraphLists& graph) {
  NameSet taken;
  for (const TensorInfo& tensor : graph.tensors) {
    taken.insert(std::string_view(tensor.name).substr(0, tensor.name.find('/')));
  }
  std::string prefix = stem;
  for (int count = 2; taken.contains(prefix); ++count) prefix = text(stem, '_', count);
  return prefix + '/';
}

// `bound` has a value of `host` for each input of `guest`, by name.
std::vector<Value> splice(Graph& host, const GraphLists& guest,
                          const std::map<std::string, Value>& bound, const std::string& prefix) {
  std::vector<Value> values(guest.tensors.size());
  const auto values_of = [&](const std::vector<int>& ids) {
    std::vector<Value> found(ids.size());
    std::ranges::transform(ids, found.begin(), [&](int id) { return values[id]; });
    return found;
  };
  for (const int id : guest.inputs) values[id] = bound.at(guest.tensors[id].name);
  for (std::size_t id = 0; id < values.size(); ++id) {
    const TensorInfo& tensor = guest.tensors[id];
    if (tensor.constant) values[id] = host.constant(prefix + tensor.name, tensor.constant->view());
  }
  for (const auto& node : guest.nodes) {
    std::vector<NewTensor> outputs;
    for (const int id : node->outputs) {
      const TensorInfo& tensor = guest.tensors[id];
      outputs.push_back({prefix + tensor.name, tensor.type, tensor.shape});
    }
    const auto results =
        GraphAccess::add(*node, values_of(node->inputs), std::move(outputs), &host);
    for (std::size_t k = 0; k < results.size(); ++k) values[node->outputs[k]] = results[k];
  }
  return values_of(guest.outputs);
}

std::map<std::string, Value> bound_inputs(const Model& model, const std::vector<Value>& inputs,
                                          const OnnxOptions& options) {
  std::vector<const ModelPort*> ports;
  for (const ModelPort& port : model.inputs) {
    if (!port.has_default && !options.values.contains(port.name)) ports.push_back(&port);
  }
  if (ports.size() != inputs.size() || inputs.empty()) {
    fail(ErrorCode::invalid_argument, "the model takes ", ports.size(), " tensors, and is given ",
         inputs.size(), inputs.empty() ? "; it needs at least one to know its graph" : "");
  }
  std::map<std::string, Value> bound;
  for (const ModelPort* port : ports) {
    const Value& value = inputs[bound.size()];
    const std::string given = describe(GraphAccess::info(value));
    if (&GraphAccess::lists(value) != &GraphAccess::lists(inputs[0])) {
      fail(ErrorCode::invalid_argument, given, " belongs to another graph");
    }
    if (port->dtype && value.type() != Type(*port->dtype)) {
      fail(ErrorCode::invalid_argument, "input ", quote(port->name), " needs the type ",
           *port->dtype, ", but is given ", given);
    }
    bound.emplace(port->name, value);
  }
  return bound;
}

}  // namespace
}  // namespace detail::importer

std::vector<OnnxInput> onnx_inputs(const std::filesystem::path& path) {
  std::vector<OnnxInput> inputs;
  const detail::importer::Model model = detail::importer::load_model(path);
  for (const auto& port : model.inputs) {
    if (port.has_default) continue;
    OnnxInput& input = inputs.emplace_back(OnnxInput{port.name, port.dtype});
    if (!port.extents) continue;
    input.shape.emplace();
    for (const auto& extent : *port.extents) input.shape->push_back(extent.size.value_or(-1));
  }
  return inputs;
}

std::vector<Value> apply_onnx(const std::filesystem::path& path, const std::vector<Value>& inputs,
                              const OnnxOptions& options) {
  using detail::GraphAccess;
  namespace importer = detail::importer;
  const importer::Model model = importer::load_model(path);
  auto bound =
      detail::with_path(path, [&] { return importer::bound_inputs(model, inputs, options); });
  OnnxOptions shaped = options;
  for (const auto& [name, value] : bound) shaped.shapes[name] = value.shape();
  const Graph guest = importer::lower_model(path, model, shaped);
  Graph host = GraphAccess::graph_of(inputs[0]);
  const std::string prefix = importer::free_prefix(path.stem(), GraphAccess::lists(host));
  for (const Value& input : guest.inputs()) {
    const auto given = options.values.find(input.name());
    if (given != options.values.end())
      bound[input.name()] = host.constant(prefix + input.name(), given->second);
  }
  return importer::splice(host, GraphAccess::lists(guest), bound, prefix);
}

}  // namespace mullion
