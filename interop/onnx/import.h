// `load_onnx` in two steps, for a caller that must see what the model's inputs are before it can
// give their values. Errors name the file.
#pragma once

#include <filesystem>

#include "mullion/interop/onnx.h"
#include "mullion/interop/onnx/model.h"

namespace mullion::detail::importer {

Model load_model(const std::filesystem::path& path);
Graph lower_model(const std::filesystem::path& path, const Model& model,
                  const OnnxOptions& options);

}  // namespace mullion::detail::importer
