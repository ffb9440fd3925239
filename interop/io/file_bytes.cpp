#include "mullion/interop/io/file_bytes.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <system_error>
#include <utility>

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

std::shared_ptr<void> map_file(int descriptor, std::int64_t size, bool writable) {
  const int protection = writable ? PROT_READ | PROT_WRITE : PROT_READ;
  void* address = ::mmap(nullptr, size, protection, MAP_SHARED, descriptor, 0);
  if (address == MAP_FAILED) fail_system(ErrorCode::io, "map its " + byte_size(size));
  return {address, [size](void* mapping) { ::munmap(mapping, size); }};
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
  std::shared_ptr<void> mapping = map_file(file.get(), status.st_size, false);
  const std::string_view bytes(static_cast<const char*>(mapping.get()), status.st_size);
  return {bytes, std::move(mapping), true};
}

}  // namespace mullion::detail
