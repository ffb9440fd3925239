#include "mullion/interop/io/file_bytes.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <span>
#include <system_error>
#include <utility>

#include "mullion/interop/io/loose_ends.h"
#include "mullion/interop/io/pending_file.h"

namespace mullion::detail {
namespace {

void expect_within(std::int64_t size, std::int64_t limit) {
  if (size > limit) fail(ErrorCode::limit, "the file is over the limit of ", byte_size(limit));
}

// Fills `piece` unless the end comes first.
std::string_view read_piece(int descriptor, std::span<char> piece) {
  std::size_t filled = 0;
  while (filled < piece.size()) {
    const ssize_t count = ::read(descriptor, &piece[filled], piece.size() - filled);
    if (count == 0) break;
    if (count < 0 && errno != EINTR) fail_system(ErrorCode::io, "read it");
    filled += std::max<ssize_t>(count, 0);
  }
  return {piece.data(), filled};
}

}  // namespace

bool Descriptor::reset(int number) {
  const int old = std::exchange(number_, number);
  return old < 0 || ::close(old) == 0;
}

void fail_system(ErrorCode code, std::string_view action) {
  const int number = errno;
  fail(number == ENOMEM ? ErrorCode::out_of_memory : code, "cannot ", action, ": ",
       std::generic_category().message(number));
}

std::shared_ptr<void> map_file(int descriptor, const std::filesystem::path& path, std::int64_t size,
                               bool writable) {
  // More file systems allow a private mapping than a shared one, and for reading it is as good.
  void* address = ::mmap(nullptr, size, writable ? PROT_READ | PROT_WRITE : PROT_READ,
                         writable ? MAP_SHARED : MAP_PRIVATE, descriptor, 0);
  if (address == MAP_FAILED) {
    if (errno != ENOMEM) return nullptr;
    fail_system(ErrorCode::io, "map its " + byte_size(size));
  }
  std::shared_ptr<void> mapping(address, [size](void* start) {
    forget_mapping(start);
    ::munmap(start, size);
  });
  note_mapping(address, size, quote(path.native()));
  return mapping;
}

std::int64_t open_to_read(const std::filesystem::path& path, Descriptor& file) {
  file.reset(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  struct stat status = {};
  if (!file || ::fstat(file.get(), &status) != 0) fail_system(ErrorCode::bad_file, "open it");
  if (S_ISDIR(status.st_mode)) fail(ErrorCode::bad_file, "it is a folder, not a file");
  return S_ISREG(status.st_mode) ? status.st_size : 0;
}

void read_to_end(int descriptor, bool (*wanted)(std::string_view),
                 const std::function<void(std::string_view)>& take) {
  std::array<char, 1 << 14> buffer;
  for (bool first = true;; first = false) {
    const std::string_view piece = read_piece(descriptor, buffer);
    take(piece);
    if (piece.size() < buffer.size() || (first && wanted && !wanted(piece))) return;
  }
}

void read_at(int descriptor, std::int64_t at, void* to, std::int64_t count) {
  for (std::int64_t done = 0; done < count;) {
    const ssize_t moved = ::pread(descriptor, static_cast<char*>(to) + done,
                                  std::min(count - done, io_piece_bytes), at + done);
    if (moved == 0) fail(ErrorCode::io, "it was shortened while it was being read");
    if (moved < 0 && errno != EINTR) fail_system(ErrorCode::io, "read it");
    done += std::max<ssize_t>(moved, 0);
  }
}

void write_at(int descriptor, std::int64_t at, const void* from, std::int64_t count) {
  for (std::int64_t done = 0; done < count;) {
    const ssize_t moved = ::pwrite(descriptor, static_cast<const char*>(from) + done,
                                   std::min(count - done, io_piece_bytes), at + done);
    if (moved < 0 && errno != EINTR) fail_system(ErrorCode::io, "write it");
    done += std::max<ssize_t>(moved, 0);
  }
}

FileBytes read_file(const std::filesystem::path& path, std::int64_t limit,
                    bool (*wanted)(std::string_view)) {
  Descriptor file;
  const std::int64_t size = open_to_read(path, file);
  expect_within(size, limit);
  if (size < map_threshold) {
    const auto content = std::make_shared<std::string>();
    read_to_end(file.get(), wanted, [&](std::string_view piece) {
      expect_within(std::ssize(*content) + std::ssize(piece), limit);
      content->append(piece);
    });
    return {*content, content};
  }
  std::shared_ptr<void> memory = map_file(file.get(), path, size, false);
  if (!memory) {
    memory = allocate_or_spill(size);
    read_at(file.get(), 0, memory.get(), size);
  }
  const std::string_view bytes(static_cast<const char*>(memory.get()), size);
  return {bytes, std::move(memory)};
}

}  // namespace mullion::detail
