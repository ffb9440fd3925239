// Dense memory that becomes a .npy or a PNG file. Errors name the file.
#pragma once

#include <filesystem>
#include <optional>

#include "mullion/core/tensor.h"
#include "mullion/interop/io/pending_file.h"

namespace mullion::detail {

class PendingTensor {
 public:
  PendingTensor(std::filesystem::path path, const Type& type, const Shape& shape);

  AnyView view() { return tensor_.view(); }
  // Writes the file in full, which is then ready for `commit_together`.
  PendingFile* finish();

 private:
  void open(const Type& type, const Shape& shape);
  void write();

  std::filesystem::path path_;
  std::optional<PendingFile> file_;
  Tensor tensor_;
  bool png_ = false;
  bool mapped_ = false;
  bool finished_ = false;
};

}  // namespace mullion::detail
