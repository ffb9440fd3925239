#include "mullion/interop/io/input_file.h"

#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "mullion/core/detail/spill_folder.h"
#include "mullion/interop/io/pending_file.h"

namespace mullion::detail {

InputFile::InputFile(const std::filesystem::path& path, Pipes pipes,
                     bool (*wanted)(std::string_view))
    : path_(path) {
  size_ = open_to_read(path, file_);
  if (size_ > 0) return;
  const Descriptor pipe(file_.release());
  read_to_end(pipe.get(), wanted, [&](std::string_view piece) {
    if (pipes == Pipes::on_disk && !piece.empty()) {
      if (!file_) open_spill_file();
      return append(piece);
    }
    held_ = piped_.append(piece);
    size_ += std::ssize(piece);
  });
}

void InputFile::open_spill_file() {
  with_path(spill_folder(), [&] {
    PendingFile abandoned(spill_folder() / text("mullion-", ::getpid()));
    file_.reset(abandoned.release());
  });
}

void InputFile::append(std::string_view bytes) {
  try {
    write_at(file_.get(), size_, bytes.data(), std::ssize(bytes));
  } catch (const Error& error) {
    fail(error.code(), "its copy in ", quote(spill_folder().native()), ": ", error.what());
  }
  size_ += std::ssize(bytes);
}

void InputFile::read(std::int64_t at, void* to, std::int64_t count) const {
  if (read_up_to(at, to, count) < count) fail(ErrorCode::bad_file, "it is truncated");
}

std::int64_t InputFile::read_up_to(std::int64_t at, void* to, std::int64_t count) const {
  if (at < 0 || at >= size_ || count <= 0) return 0;
  count = std::min(count, size_ - at);
  if (file_) {
    read_at(file_.get(), at, to, count);
  } else {
    std::memcpy(to, held_.data() + at, count);
  }
  return count;
}

std::string InputFile::bytes_at(std::int64_t at, std::int64_t count) const {
  std::string bytes(std::min(count, size_), '\0');
  bytes.resize(read_up_to(at, bytes.data(), std::ssize(bytes)));
  return bytes;
}

std::shared_ptr<void> InputFile::map() const {
  return file_ ? map_file(file_.get(), path_, size_, false) : nullptr;
}

}  // namespace mullion::detail
