#include "mullion/interop/io/pending_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdio>
#include <cstdlib>

#include "mullion/core/detail/memory.h"

namespace mullion::detail {
namespace {

std::string path_of_descriptor(int descriptor) { return text("/proc/self/fd/", descriptor); }

// -1 if the system cannot make such a file, or could not give it a name later.
int open_unnamed([[maybe_unused]] const std::filesystem::path& folder) {
#ifdef O_TMPFILE
  if (::access("/proc/self/fd", X_OK) == 0) {
    return ::open(folder.c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, 0666);
  }
#endif
  return -1;
}

// Offers `create` hidden names in the folder until one is free.
template <class Create>
std::filesystem::path claim_hidden_name(const std::filesystem::path& folder, const Create& create) {
  static std::atomic<std::uint64_t> counter = 0;
  while (true) {
    std::filesystem::path name = folder / text(".mullion-", ::getpid(), '-', counter++, ".tmp");
    if (create(name.c_str())) return name;
    if (errno != EEXIST) fail_system(ErrorCode::io, "create it");
  }
}

}  // namespace

std::filesystem::path write_target(const std::filesystem::path& path) {
  std::error_code error;
  const std::filesystem::path absolute = std::filesystem::absolute(path, error);
  const std::filesystem::path resolved = std::filesystem::weakly_canonical(absolute, error);
  return error ? absolute : resolved;
}

PendingFile::PendingFile(const std::filesystem::path& path) : target_(write_target(path)) {
  struct stat old = {};
  const bool exists = ::stat(path.c_str(), &old) == 0;
  direct_ = exists && !S_ISREG(old.st_mode);
  if (direct_) {
    file_.reset(::open(path.c_str(), O_WRONLY | O_CLOEXEC));
    if (!file_) fail_system(ErrorCode::io, "write to it");
    return;
  }
  file_.reset(open_unnamed(target_.parent_path()));
  if (!file_) {
    hidden_ = claim_hidden_name(target_.parent_path(), [&](const char* name) {
      file_.reset(::open(name, O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, 0666));
      return static_cast<bool>(file_);
    });
  }
  if (exists) ::fchmod(file_.get(), old.st_mode & 0777);
}

PendingFile::~PendingFile() {
  if (!hidden_.empty()) ::unlink(hidden_.c_str());
}

void PendingFile::append(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = ::write(file_.get(), bytes.data(), bytes.size());
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) fail_system(ErrorCode::io, "write it");
    bytes.remove_prefix(count);
  }
}

std::shared_ptr<void> PendingFile::map(std::int64_t size) {
  // Asking first spares other programs a disk that is filled by an attempt that must fail.
  struct statvfs disk = {};
  if (::fstatvfs(file_.get(), &disk) == 0 && disk.f_blocks > 0 && disk.f_frsize > 0 &&
      size / disk.f_frsize > disk.f_bavail) {
    fail(ErrorCode::io, "it needs ", byte_size(size), " of disk space, but only ",
         byte_size(static_cast<std::int64_t>(disk.f_bavail * disk.f_frsize)), " is free");
  }
  if (const int error = ::posix_fallocate(file_.get(), 0, size)) {
    errno = error;
    fail_system(ErrorCode::io, "reserve its " + byte_size(size));
  }
  return map_file(file_.get(), size, true);
}

void PendingFile::finish() {
  if (!file_) return;
  if (!direct_ && hidden_.empty()) {
    const std::string source = path_of_descriptor(file_.get());
    hidden_ = claim_hidden_name(target_.parent_path(), [&](const char* name) {
      return ::linkat(AT_FDCWD, source.c_str(), AT_FDCWD, name, AT_SYMLINK_FOLLOW) == 0;
    });
  }
  if (!file_.reset()) fail_system(ErrorCode::io, "write it");
}

void PendingFile::commit() {
  finish();
  if (hidden_.empty()) return;
  if (std::rename(hidden_.c_str(), target_.c_str()) != 0) fail_system(ErrorCode::io, "create it");
  hidden_.clear();
}

std::shared_ptr<void> allocate_or_spill(std::int64_t bytes) {
  if (bytes < map_threshold || bytes < available_memory() / 4) return allocate(bytes);
  const char* chosen = std::getenv("TMPDIR");
  const std::filesystem::path folder = chosen && *chosen ? chosen : "/var/tmp";
  try {
    return PendingFile(folder / text("mullion-", ::getpid())).map(bytes);
  } catch (const Error& error) {
    fail(error.code(), "a copy of ", byte_size(bytes),
         " is too large for memory, and for a file in ", quote(folder.native()), ": ",
         error.what());
  }
}

void write_file(const std::filesystem::path& path, std::string_view bytes) {
  with_path(path, [&] {
    PendingFile file(path);
    file.append(bytes);
    file.commit();
  });
}

}  // namespace mullion::detail
