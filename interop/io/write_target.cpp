#include "mullion/interop/io/write_target.h"

#include <fcntl.h>
#include <unistd.h>

#include <charconv>
#include <string>

namespace mullion::detail {
namespace {

namespace fs = std::filesystem;

constexpr int most_links = 40;  // As many as Linux follows.

// With the links among its folders followed, as far as those exist.
fs::path in_real_folder(const fs::path& path) {
  std::error_code error;
  const fs::path folder = fs::weakly_canonical(path.parent_path(), error);
  return error ? path : folder / path.filename();
}

// /dev/stdout and /dev/fd/N lead to /proc/PID/fd/N.
bool names_descriptor(const fs::path& path) {
  return path.native().starts_with("/proc/") && path.parent_path().filename() == "fd";
}

int own_descriptor(const fs::path& path) {
  std::error_code ignored;
  const std::string name = path.filename();
  int number = -1;
  if (fs::equivalent(path.parent_path(), "/proc/self/fd", ignored)) {
    std::from_chars(name.data(), name.data() + name.size(), number);
  }
  return number;
}

WriteTarget::Kind kind_of_target(const fs::path& path) {
  using Kind = WriteTarget::Kind;
  std::error_code ignored;
  const fs::file_status status = fs::status(path, ignored);
  if (fs::is_directory(status)) return Kind::folder;
  if (fs::is_other(status)) return Kind::stream;
  if (!fs::exists(status)) return Kind::file;
  // Root may write to anything, so the permissions are asked as well.
  constexpr fs::perms writing =
      fs::perms::owner_write | fs::perms::group_write | fs::perms::others_write;
  const bool writable = (status.permissions() & writing) != fs::perms::none &&
                        ::faccessat(AT_FDCWD, path.c_str(), W_OK, AT_EACCESS) == 0;
  return writable ? Kind::file : Kind::read_only;
}

}  // namespace

WriteTarget write_target(const fs::path& path) {
  std::error_code error;
  WriteTarget target{in_real_folder(fs::absolute(path, error)), kind_of_target(path)};
  for (int link = 0; link < most_links; ++link) {
    if (names_descriptor(target.path) && target.kind != WriteTarget::Kind::folder) {
      target.kind = WriteTarget::Kind::stream;
      target.descriptor = own_descriptor(target.path);
    }
    const fs::path next = fs::read_symlink(target.path, error);
    if (error) break;
    target.path = in_real_folder(target.path.parent_path() / next);
  }
  return target;
}

}  // namespace mullion::detail
