#include "mullion/interop/onnx/survey.h"

#include <algorithm>
#include <unordered_map>

#include "mullion/windows/detail/dependency_order.h"
#include "mullion/windows/detail/graph_data.h"

namespace mullion::detail::importer {
namespace {

constexpr std::size_t max_model_nodes = 1'000'000;
constexpr std::int64_t max_field_elements = 16'384;

void define_name(NameSet& names, const std::string& name) {
  if (!names.insert(name).second) fail(ErrorCode::bad_file, quote(name), " is defined twice");
}

// An initializer may share an input's name, and is then its default.
NameSet defined_names(const Model& model) {
  NameSet names;
  NameSet defaults;
  for (const ModelPort& input : model.inputs) define_name(names, input.name);
  for (const ModelConstant& constant : model.initializers) define_name(defaults, constant.name);
  names.merge(defaults);
  if (names.contains("")) fail(ErrorCode::bad_file, "an input or an initializer has no name");
  for (const ModelNode& node : model.nodes) {
    for (const std::string& output : node.outputs) {
      if (!output.empty()) define_name(names, output);
    }
  }
  return names;
}

std::vector<int> node_order(const Model& model, const NameSet& defined) {
  const auto count = static_cast<int>(model.nodes.size());
  std::unordered_map<std::string_view, int> producers;
  for (int k = 0; k < count; ++k) {
    for (const std::string& output : model.nodes[k].outputs) producers.emplace(output, k);
  }
  std::vector<Dependency> dependencies;
  for (int k = 0; k < count; ++k) {
    const auto depend_on = [&](const std::string& input) {
      if (input.empty()) return;
      if (!defined.contains(input)) {
        fail(ErrorCode::bad_file, describe_node(model.nodes[k]), " reads ", quote(input),
             ", which nothing defines");
      }
      const auto producer = producers.find(input);
      if (producer != producers.end()) dependencies.push_back({producer->second, k});
    };
    std::ranges::for_each(model.nodes[k].inputs, depend_on);
    for (const ModelBranch* in = model.nodes[k].branch.get(); in != nullptr; in = in->outer.get()) {
      depend_on(in->condition);
    }
  }
  Ordering ordering = dependency_order(count, dependencies);
  if (!ordering.cycle.empty()) {
    fail(ErrorCode::bad_file, describe_node(model.nodes[ordering.cycle[0]]), " is part of a cycle");
  }
  return std::move(ordering.order);
}

// The inputs whose values are given, and are few enough to be a field rather than data.
NameSet given_fields(const OnnxOptions& options) {
  NameSet names;
  for (const auto& [name, view] : options.values) {
    if (volume(view.shape()) <= max_field_elements) names.insert(name);
  }
  return names;
}

// The tensors that could be computed at import, from stored tensors, shapes and `names`.
NameSet foldable_names(const Model& model, const std::vector<int>& order, NameSet names) {
  names.insert("");  // An input that is left out.
  for (const ModelConstant& constant : model.initializers) names.insert(constant.name);
  for (const int index : order) {
    const ModelNode& node = model.nodes[index];
    const OnnxOp* op = find_onnx_op(node.op, true);
    bool folds = op != nullptr;
    for (std::size_t k = 0; folds && k < std::min(node.inputs.size(), op->unread_from); ++k) {
      folds = names.contains(node.inputs[k]);
    }
    if (folds) names.insert(node.outputs.begin(), node.outputs.end());
  }
  names.erase("");
  return names;
}

struct Foldable {
  NameSet always;
  NameSet as_given;  // With the values that the caller gave for inputs.
};

// All of the node's readers have been visited.
void visit_backwards(Survey& survey, const ModelNode& node, const Foldable& foldable) {
  const auto has_output_in = [&](const NameSet& names) {
    return std::ranges::any_of(node.outputs,
                               [&](const auto& name) { return names.contains(name); });
  };
  if (!has_output_in(survey.used)) return;
  const bool at_import = has_output_in(survey.fixed) || (has_output_in(foldable.always) &&
                                                         find_onnx_op(node.op, false) == nullptr);
  const OnnxOp* op = find_onnx_op(node.op, at_import);
  survey.nodes.push_back({&node, op, at_import});
  for (std::size_t k = 0; k < node.inputs.size(); ++k) {
    if (node.inputs[k].empty()) continue;
    survey.used.insert(node.inputs[k]);
    if (op != nullptr && k >= op->unread_from) continue;
    ++survey.reads[node.inputs[k]];
    const bool is_field = op != nullptr && k >= op->fixed_from &&
                          (!op->takes_unfixed || foldable.as_given.contains(node.inputs[k]));
    if (at_import || is_field) survey.fixed.insert(node.inputs[k]);
  }
}

}  // namespace

std::string describe_node(const ModelNode& node) {
  return describe_op(node.op, node.outputs.empty() ? "" : node.outputs[0]);
}

Survey survey_model(const Model& model, const OnnxOptions& options) {
  if (model.nodes.size() > max_model_nodes) {
    fail(ErrorCode::limit, model.nodes.size(), " nodes are past the limit of ", max_model_nodes);
  }
  if (model.outputs.empty()) fail(ErrorCode::bad_file, "the model has no outputs");
  Survey survey{.defined = defined_names(model)};
  for (const ModelPort& output : model.outputs) {
    if (!survey.defined.contains(output.name)) {
      fail(ErrorCode::bad_file, "nothing defines the output ", quote(output.name));
    }
    survey.used.insert(output.name);
    ++survey.reads[output.name];
  }
  const std::vector<int> order = node_order(model, survey.defined);
  const Foldable foldable{foldable_names(model, order, {}),
                          foldable_names(model, order, given_fields(options))};
  for (auto k = order.rbegin(); k != order.rend(); ++k) {
    visit_backwards(survey, model.nodes[*k], foldable);
  }
  std::ranges::reverse(survey.nodes);
  return survey;
}

}  // namespace mullion::detail::importer
