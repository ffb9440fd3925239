// Gives each of a model's inputs its shape, and its values if it is to be a constant.
#pragma once

#include <optional>
#include <string_view>
#include <unordered_map>

#include "mullion/interop/onnx.h"
#include "mullion/interop/onnx/survey.h"

namespace mullion::detail::importer {

using ModelValues = std::unordered_map<std::string_view, ModelValue>;

// The options that import the model at the size that it declares, if these override that size.
std::optional<OnnxOptions> as_exported(const Model& model, const OnnxOptions& options);

// The model's inputs and initializers, by name. Those that are read at run time are added to the
// graph, in the model's order.
ModelValues bind_inputs(const Model& model, const Survey& survey, const OnnxOptions& options,
                        Graph& graph);

}  // namespace mullion::detail::importer
