// Descriptors, and reading whole files.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <limits>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "mullion/core/detail/text.h"

namespace mullion::detail {

// Files of this size or more are mapped. Mappings of files do not count against a limit on data.
inline constexpr std::int64_t map_threshold = std::int64_t{1} << 20;

// A signal's handler waits for a call on a file to end, so no call handles more than this.
inline constexpr std::int64_t io_piece_bytes = std::int64_t{32} << 20;

struct FileBytes {
  std::string_view bytes;
  std::shared_ptr<void> owner;
};

// Pipes work too. One is read no further if `wanted` rejects its first bytes, as it may never end.
// Errors do not name the file: see `with_path`.
FileBytes read_file(const std::filesystem::path& path,
                    std::int64_t limit = std::numeric_limits<std::int64_t>::max(),
                    bool (*wanted)(std::string_view start) = nullptr);

// Maps `size` bytes of an open file. Null if its file system cannot do that.
std::shared_ptr<void> map_file(int descriptor, const std::filesystem::path& path, std::int64_t size,
                               bool writable);

// Throws `cannot ACTION: ` and the text of errno.
[[noreturn]] void fail_system(ErrorCode code, std::string_view action);

// Calls `work`, and puts the path in front of any error.
template <class Work>
auto with_path(const std::filesystem::path& path, const Work& work) {
  try {
    return work();
  } catch (const Error& error) {
    fail(error.code(), quote(path.native()), ": ", error.what());
  }
}

// Closes a file descriptor.
class Descriptor {
 public:
  Descriptor() = default;
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() { reset(); }

  int get() const { return number_; }
  explicit operator bool() const { return number_ >= 0; }
  // False if closing the old one reported a failed write.
  bool reset(int number = -1);
  int release() { return std::exchange(number_, -1); }

 private:
  int number_ = -1;
};

// Opens `file`, and gives its size. That of a pipe or a device is 0.
std::int64_t open_to_read(const std::filesystem::path& path, Descriptor& file);
// Hands `take` all that can be read, a piece at a time, unless `wanted` rejects the first.
void read_to_end(int descriptor, bool (*wanted)(std::string_view start),
                 const std::function<void(std::string_view)>& take);
// These move exactly `count` bytes, and leave the descriptor's own position alone.
void read_at(int descriptor, std::int64_t at, void* to, std::int64_t count);
void write_at(int descriptor, std::int64_t at, const void* from, std::int64_t count);

}  // namespace mullion::detail
