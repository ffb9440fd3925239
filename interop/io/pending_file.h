// A file that appears at its path whole, or not at all.
//
// It is written without a name where the file system allows, so that not even a killed process
// leaves it behind, and otherwise under a hidden one. A path that holds a device or a pipe is
// written directly, as it must not be replaced. Errors do not name the file: see `with_path`.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string_view>

#include "mullion/interop/io/file_bytes.h"

namespace mullion::detail {

class PendingFile {
 public:
  explicit PendingFile(const std::filesystem::path& path);
  ~PendingFile();

  void append(std::string_view bytes);
  bool mappable() const { return !direct_; }
  // Reserves the whole size first, since writing to a mapping of a full disk raises SIGBUS.
  std::shared_ptr<void> map(std::int64_t size);
  // Closes the file. Only a rename is left to do.
  void finish();
  void commit();

 private:
  std::filesystem::path target_;
  std::filesystem::path hidden_;  // Its name until it is committed, if it has one.
  Descriptor file_;
  bool direct_ = false;
};

// The absolute path that writing to `path` would replace, with links followed.
std::filesystem::path write_target(const std::filesystem::path& path);

// Zeroed memory for a copy of a file's content. What would take much of the free memory is a mapped
// file without a name, in $TMPDIR or /var/tmp.
std::shared_ptr<void> allocate_or_spill(std::int64_t bytes);

// Its errors name the file.
void write_file(const std::filesystem::path& path, std::string_view bytes);

}  // namespace mullion::detail
