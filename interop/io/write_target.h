// What writing to a path would do.
#pragma once

#include <cstdint>
#include <filesystem>

namespace mullion::detail {

struct WriteTarget {
  enum class Kind : std::uint8_t {
    file,       // Created, or replaced by a rename.
    read_only,  // A rename could replace it, but its owner does not want that.
    folder,
    stream,  // A device, a pipe, or an open descriptor such as /dev/stdout. Never replaced.
  };

  std::filesystem::path path;  // Absolute, with links followed, even if they dangle.
  Kind kind = Kind::file;
  int descriptor = -1;  // If the path names one of this process.
};

WriteTarget write_target(const std::filesystem::path& path);

}  // namespace mullion::detail
