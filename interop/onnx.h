// Import of ONNX models, from opset 1 to 24. Present if MULLION_HAS_ONNX is defined.
//
// A graph's shapes are fixed, so whatever decides a shape is worked out at import. A node that has
// no built-in lowering goes to the op that was registered under its type, or `domain.type`.
#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <string>
#include <string_view>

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

}  // namespace mullion
