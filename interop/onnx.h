// Import of ONNX models, from opset 1 to 24. Present if MULLION_HAS_ONNX is defined.
//
// A graph's shapes are fixed, so whatever decides a shape is worked out at import. A node that has
// no built-in lowering goes to the op that was registered under its type, or `domain.type`.
#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "mullion/core/view.h"
#include "mullion/windows/graph.h"

namespace mullion {

struct OnnxOptions {
  // Tensors for the model's inputs, by name; they are read only during the import. They give
  // symbolic extents. An input whose values fix a shape or a field (pads, starts, axes, scales), or
  // that has a default in the model, becomes a constant with these values. Others stay inputs.
  std::map<std::string, AnyView, std::less<>> values = {};
  // Shapes of inputs, by name, for symbolic extents. Here and through `values`, a convolutional
  // network may also be given another batch, height or width than it was exported with.
  std::map<std::string, Shape, std::less<>> shapes = {};
};

// Inputs and outputs keep the model's names and order. External data must lie in the model's
// folder. All that is unsupported is refused in one Error(unsupported), by name.
Graph load_onnx(const std::filesystem::path& path, const OnnxOptions& options = {});
// The same for a model in memory, which cannot have external data.
Graph parse_onnx(std::string_view bytes, const OnnxOptions& options = {});

// Adds a model to the graph of `inputs`, and gives its outputs, so that it is planned with the ops
// around it. `inputs` are the model's, in its order, but for those that have a default or are among
// `options.values`, which become constants. Its tensors' names start with the file's, as in
// "net/conv1". If it throws, the graph is unchanged.
std::vector<Value> apply_onnx(const std::filesystem::path& path, const std::vector<Value>& inputs,
                              const OnnxOptions& options = {});

struct OnnxInput {
  std::string name;
  std::optional<DType> dtype = {};  // Nothing if Mullion has no such type.
  std::optional<Shape> shape = {};  // A symbolic extent is -1. Nothing if even the rank is open.
};
// What a model declares of its inputs, but for those that have a default.
std::vector<OnnxInput> onnx_inputs(const std::filesystem::path& path);

}  // namespace mullion
