// What can be said of a model before any shape is known: which nodes matter, in what order, which
// of them are computed at import, and whether all are supported.
#pragma once

#include <unordered_map>
#include <vector>

#include "mullion/interop/onnx.h"
#include "mullion/interop/onnx/op_table.h"

namespace mullion::detail::importer {

struct SurveyedNode {
  const ModelNode* node = nullptr;
  const OnnxOp* op = nullptr;  // Null if there is no built-in lowering.
  bool at_import = false;
};

// Refers to its model's strings and nodes.
struct Survey {
  std::vector<SurveyedNode> nodes;  // Those that an output needs, each after its producers.
  NameSet defined;
  NameSet used;
  NameSet fixed;  // Tensors whose values must be known at import.
  // How many inputs of nodes, and outputs of the model, take each tensor's values.
  std::unordered_map<std::string_view, int> reads;
};

// Refuses a name that is defined twice or never, and a cycle.
Survey survey_model(const Model& model, const OnnxOptions& options);
// Throws one Error(unsupported) that names all that is not. It leaves out the nodes in branches,
// each of which is checked once it is known to be taken.
void expect_supported(const Model& model, const Survey& survey);
void expect_supported(const SurveyedNode& step);

// `Pad "y"`: a node, by its first output.
std::string describe_node(const ModelNode& node);

}  // namespace mullion::detail::importer
