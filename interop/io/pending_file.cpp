#include "mullion/interop/io/pending_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstdio>
#include <deque>
#include <set>
#include <vector>

#include "mullion/core/detail/memory.h"
#include "mullion/core/detail/spill_folder.h"
#include "mullion/interop/io/loose_ends.h"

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
  const Uninterrupted held;
  while (true) {
    std::filesystem::path name = folder / text(".mullion-", ::getpid(), '-', counter++, ".tmp");
    if (create(name.c_str())) {
      note_temporary(name);
      return name;
    }
    if (errno != EEXIST) fail_system(ErrorCode::io, "create it");
  }
}

// A file system that cannot sync says so with one of these, and is written to all the same.
void expect_synced(int status) {
  if (status != 0 && errno != EINVAL && errno != ENOSYS && errno != ENOTSUP) {
    fail_system(ErrorCode::io, "write it");
  }
}

// The files are in place by now, so a failure here is no reason to report that they are not.
void sync_folder(const std::filesystem::path& folder) {
  const Descriptor opened(::open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (opened) ::fsync(opened.get());
}

bool exchange_files(const std::filesystem::path& a, const std::filesystem::path& b) {
  return ::renameat2(AT_FDCWD, a.c_str(), AT_FDCWD, b.c_str(), RENAME_EXCHANGE) == 0;
}

}  // namespace

// Writes out the pages a piece at a time, which leaves fsync little to wait for.
void sync_file(int descriptor) {
  const std::int64_t size = ::lseek(descriptor, 0, SEEK_END);
  for (std::int64_t at = 0; at + io_piece_bytes < size; at += io_piece_bytes) {
    expect_synced(::sync_file_range(descriptor, at, io_piece_bytes,
                                    SYNC_FILE_RANGE_WRITE | SYNC_FILE_RANGE_WAIT_AFTER));
  }
  expect_synced(::fsync(descriptor));
}

PendingFile::PendingFile(const std::filesystem::path& path)
    : path_(path), target_(write_target(path)) {
  if (is_stream()) {
    open_stream();
    return;
  }
  if (target_.kind == WriteTarget::Kind::folder) fail(ErrorCode::io, "it is a folder, not a file");
  if (target_.kind == WriteTarget::Kind::read_only) fail(ErrorCode::io, "it is read-only");
  // This also refuses a loop of links, and a link that the system would not follow for this user.
  struct stat old = {};
  const bool exists = ::stat(path.c_str(), &old) == 0;
  if (!exists && errno != ENOENT) fail_system(ErrorCode::io, "create it");
  file_.reset(open_unnamed(target_.path.parent_path()));
  if (!file_) {
    hidden_ = claim_hidden_name(target_.path.parent_path(), [&](const char* name) {
      file_.reset(::open(name, O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, 0666));
      return static_cast<bool>(file_);
    });
  }
  if (exists) ::fchmod(file_.get(), old.st_mode & 0777);
}

PendingFile::~PendingFile() { drop_hidden_name(); }

// A descriptor is shared and not opened again, so that writing goes on from where it stands.
void PendingFile::open_stream() {
  file_.reset(target_.descriptor >= 0 ? ::fcntl(target_.descriptor, F_DUPFD_CLOEXEC, 0)
                                      : ::open(path_.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC));
  if (!file_) fail_system(ErrorCode::io, "write to it");
}

void PendingFile::append(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count =
        ::write(file_.get(), bytes.data(), std::min<std::size_t>(bytes.size(), io_piece_bytes));
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) fail_system(ErrorCode::io, "write it");
    bytes.remove_prefix(count);
    write_behind(count);
  }
}

void PendingFile::write_at(std::int64_t at, const void* from, std::int64_t count) {
  detail::write_at(file_.get(), at, from, count);
  write_behind(count);
}

// The disk then works while the rest is computed, and not only in `finish`, which sees any failure.
void PendingFile::write_behind(std::int64_t count) {
  constexpr std::int64_t batch = std::int64_t{8} << 20;
  if (is_stream() || (unsent_ += count) < batch) return;
  unsent_ = 0;
  ::sync_file_range(file_.get(), 0, 0, SYNC_FILE_RANGE_WRITE);
}

// Asking first spares other programs a disk that is filled by an attempt that must fail.
void PendingFile::expect_room(std::int64_t size) const {
  struct statvfs disk = {};
  if (::fstatvfs(file_.get(), &disk) == 0 && disk.f_blocks > 0 && disk.f_frsize > 0 &&
      size / disk.f_frsize > disk.f_bavail) {
    fail(ErrorCode::io, "it needs ", byte_size(size), " of disk space, but only ",
         byte_size(static_cast<std::int64_t>(disk.f_bavail * disk.f_frsize)), " is free");
  }
}

void PendingFile::reserve(std::int64_t size) {
  if (is_stream()) return;
  expect_room(size);
  for (std::int64_t at = 0; at < size;) {
    const int error = ::posix_fallocate(file_.get(), at, std::min(size - at, io_piece_bytes));
    if (error == EINTR) continue;
    if (error != 0) {
      errno = error;
      fail_system(ErrorCode::io, "reserve its " + byte_size(size));
    }
    at += io_piece_bytes;
  }
}

std::shared_ptr<void> PendingFile::map(std::int64_t size) {
  reserve(size);
  return is_stream() ? nullptr : map_file(file_.get(), path_, size, true);
}

void PendingFile::finish() {
  if (!file_) return;
  if (!is_stream()) sync_file(file_.get());
  if (!is_stream() && hidden_.empty()) {
    const std::string source = path_of_descriptor(file_.get());
    hidden_ = claim_hidden_name(target_.path.parent_path(), [&](const char* name) {
      return ::linkat(AT_FDCWD, source.c_str(), AT_FDCWD, name, AT_SYMLINK_FOLLOW) == 0;
    });
  }
  if (!file_.reset()) fail_system(ErrorCode::io, "write it");
}

// An exchange keeps the earlier file, so that it can be put back. Not every file system has one.
void PendingFile::place() {
  if (hidden_.empty()) return;
  struct stat old = {};
  const bool exists = ::lstat(target_.path.c_str(), &old) == 0;
  if (exists && S_ISREG(old.st_mode) && exchange_files(hidden_, target_.path)) {
    placement_ = Placement::exchanged;
    return;
  }
  if (std::rename(hidden_.c_str(), target_.path.c_str()) != 0) {
    fail_system(ErrorCode::io, "create it");
  }
  placement_ = exists ? Placement::replaced : Placement::created;
}

void PendingFile::take_back() {
  if (placement_ == Placement::exchanged) exchange_files(hidden_, target_.path);
  if (placement_ == Placement::created) std::rename(target_.path.c_str(), hidden_.c_str());
  placement_ = Placement::none;
}

void PendingFile::drop_hidden_name() {
  if (hidden_.empty()) return;
  ::unlink(hidden_.c_str());
  forget_temporary(hidden_.native());
  hidden_.clear();
  placement_ = Placement::none;
}

void commit_together(std::span<PendingFile* const> files) {
  std::set<std::filesystem::path> folders;
  for (PendingFile* file : files) {
    with_path(file->path_, [&] { file->finish(); });
    if (!file->hidden_.empty()) folders.insert(file->hidden_.parent_path());
  }
  {
    const Uninterrupted held;
    try {
      for (PendingFile* file : files) with_path(file->path_, [&] { file->place(); });
    } catch (...) {
      for (PendingFile* file : files) file->take_back();
      throw;
    }
  }
  for (PendingFile* file : files) file->drop_hidden_name();
  for (const std::filesystem::path& folder : folders) sync_folder(folder);
}

std::shared_ptr<void> allocate_or_spill(std::int64_t bytes) {
  if (bytes < map_threshold || bytes < available_memory() / 4) return allocate(bytes);
  const std::filesystem::path folder = spill_folder();
  try {
    std::shared_ptr<void> mapping = PendingFile(folder / text("mullion-", ::getpid())).map(bytes);
    return mapping ? mapping : allocate(bytes);
  } catch (const Error& error) {
    fail(error.code(), "a copy of ", byte_size(bytes),
         " is too large for memory, and for a file in ", quote(folder.native()), ": ",
         error.what());
  }
}

void write_file(const std::filesystem::path& path, std::string_view bytes) {
  write_files(std::vector{FileContent(path, bytes)});
}

void write_files(std::span<const FileContent> contents) {
  std::deque<PendingFile> files;
  std::vector<PendingFile*> written;
  for (const FileContent& content : contents) {
    with_path(content.first, [&] { files.emplace_back(content.first).append(content.second); });
    written.push_back(&files.back());
  }
  commit_together(written);
}

}  // namespace mullion::detail
