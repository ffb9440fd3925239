// `load_onnx` in two steps, for a caller that must see what the model's inputs are before it can
// give their values. Errors name the file.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <vector>

#include "mullion/interop/onnx.h"
#include "mullion/interop/onnx/model.h"

namespace mullion::detail::importer {

Model load_model(const std::filesystem::path& path);
// The extents that the values of an input with a declared shape must have. A network's batch,
// height and width are free, even if it declares them.
std::vector<std::optional<std::int64_t>> required_extents(const Model& model,
                                                          const ModelPort& input);
Graph lower_model(const std::filesystem::path& path, const Model& model,
                  const OnnxOptions& options);

}  // namespace mullion::detail::importer
