// Tensors' bytes that a model keeps in other files.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "mullion/interop/io/file_bytes.h"
#include "mullion/interop/onnx/allowance.h"

namespace mullion::detail::importer {

// Opens only regular files that lie inside the model's folder once links are followed. A model that
// is itself a link has a second folder, the one that it really lies in: the caches of model hubs
// link every file of a model into one store.
class ExternalData {
 public:
  explicit ExternalData(std::optional<std::filesystem::path> model) : model_(std::move(model)) {}

  // The `size` bytes that a tensor's "location", "offset" and "length" point to. They live as long
  // as this object.
  std::string_view read(const std::map<std::string, std::string>& keys, std::int64_t size);

 private:
  std::string_view open(const std::string& location);

  std::optional<std::filesystem::path> model_;
  std::map<std::filesystem::path, FileBytes> files_;
  // Grows with each file, and so limits only how often the same bytes are used.
  Allowance allowance_{std::int64_t{64} << 20, "copies of the same external data"};
};

}  // namespace mullion::detail::importer
