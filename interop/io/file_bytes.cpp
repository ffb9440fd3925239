#include "mullion/interop/io/file_bytes.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <system_error>
#include <utility>

#include "mullion/interop/io/loose_ends.h"
#include "mullion/interop/io/pending_file.h"

namespace mullion::detail {
namespace {

void expect_within(std::int64_t size, std::int64_t limit) {
  if (size > limit) fail(ErrorCode::limit, "the file is over the limit of ", byte_size(limit));
}

FileBytes read_to_end(int descriptor, std::int64_t limit, bool (*wanted)(std::string_view)) {
  auto content = std::make_shared<std::string>();
  std::array<char, 1 << 14> chunk;
  while (const ssize_t count = ::read(descriptor, chunk.data(), chunk.size())) {
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) fail_system(ErrorCode::io, "read it");
    expect_within(std::ssize(*content) + count, limit);
    content->append(chunk.data(), count);
    if (wanted && content->size() >= chunk.size() && !wanted(*content)) break;
  }
  return {*content, content};
}

std::shared_ptr<void> read_exactly(int descriptor, std::int64_t size) {
  std::shared_ptr<void> memory = allocate_or_spill(size);
  for (std::int64_t done = 0; done < size;) {
    const ssize_t count = ::read(descriptor, static_cast<char*>(memory.get()) + done,
                                 std::min(size - done, io_piece_bytes));
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) fail_system(ErrorCode::io, "read it");
    if (count == 0) fail(ErrorCode::io, "it was shortened while it was being read");
    done += count;
  }
  return memory;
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

FileBytes read_file(const std::filesystem::path& path, std::int64_t limit,
                    bool (*wanted)(std::string_view)) {
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  struct stat status = {};
  if (!file || ::fstat(file.get(), &status) != 0) fail_system(ErrorCode::bad_file, "open it");
  if (S_ISDIR(status.st_mode)) fail(ErrorCode::bad_file, "it is a folder, not a file");
  expect_within(status.st_size, limit);
  if (!S_ISREG(status.st_mode) || status.st_size < map_threshold) {
    return read_to_end(file.get(), limit, wanted);
  }
  std::shared_ptr<void> mapping = map_file(file.get(), path, status.st_size, false);
  if (!mapping) mapping = read_exactly(file.get(), status.st_size);
  const std::string_view bytes(static_cast<const char*>(mapping.get()), status.st_size);
  return {bytes, std::move(mapping), true};
}

}  // namespace mullion::detail
