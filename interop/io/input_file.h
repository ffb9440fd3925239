// Bytes that can be read at any position: a file, all that came through a pipe, or a caller's
// memory. Reading maps nothing, so it adds nothing to the resident size. Errors do not name the
// file: see `with_path`.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

#include "mullion/interop/io/file_bytes.h"

namespace mullion::detail {

class InputFile {
 public:
  enum class Pipes : std::uint8_t { in_memory, on_disk };

  // A pipe is read to its end at once, unless `wanted` rejects its first bytes.
  InputFile(const std::filesystem::path& path, Pipes pipes, bool (*wanted)(std::string_view start));
  // The bytes must outlive it.
  explicit InputFile(std::string_view bytes) : held_(bytes), size_(std::ssize(bytes)) {}
  // An empty file in the spill folder, to be filled by `append`.
  InputFile() { open_spill_file(); }

  std::int64_t size() const { return size_; }
  void append(std::string_view bytes);

  void read(std::int64_t at, void* to, std::int64_t count) const;
  // These give fewer bytes where the file ends.
  std::int64_t read_up_to(std::int64_t at, void* to, std::int64_t count) const;
  std::string bytes_at(std::int64_t at, std::int64_t count) const;

  // All of it. Null if it is in memory already, or its file system cannot map.
  std::shared_ptr<void> map() const;

 private:
  void open_spill_file();

  std::filesystem::path path_;
  Descriptor file_;  // Or else the bytes are held.
  std::string piped_;
  std::string_view held_;
  std::int64_t size_ = 0;
};

}  // namespace mullion::detail
