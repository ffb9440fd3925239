// A file that appears at its path whole, or not at all.
//
// It is written without a name where the file system allows, so that not even a killed process
// leaves it behind, and otherwise under a hidden one. It is synced, and then renamed. A stream is
// written directly, as it must not be replaced. The class's errors do not name the file: see
// `with_path`.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "mullion/interop/io/file_bytes.h"
#include "mullion/interop/io/write_target.h"

namespace mullion::detail {

class PendingFile {
 public:
  explicit PendingFile(const std::filesystem::path& path);
  ~PendingFile();

  bool is_stream() const { return target_.kind == WriteTarget::Kind::stream; }
  int descriptor() const { return file_.get(); }  // Unless it is a stream, it can be read too.

  void append(std::string_view bytes);
  void write_at(std::int64_t at, const void* from, std::int64_t count);  // Not for a stream.
  // These fail at once if the disk has no room for this size. The second also takes the room.
  void expect_room(std::int64_t size) const;
  void reserve(std::int64_t size);
  // Reserves the whole size, since writing to a mapping of a full disk raises SIGBUS. Null for a
  // stream, and on a file system that cannot map.
  std::shared_ptr<void> map(std::int64_t size);
  // Gives up its descriptor, whose file then never gets a name.
  int release() { return file_.release(); }
  // Syncs and closes the file. Only a rename is left to do.
  void finish();
  // Once it is finished, and until it is placed, other processes can open it by this name.
  const std::filesystem::path& hidden_name() const { return hidden_; }

  // Puts all the files in place or, if one cannot be, takes back those that were. Its errors name
  // the file.
  friend void commit_together(std::span<PendingFile* const> files);

 private:
  enum class Placement : std::uint8_t { none, created, exchanged, replaced };

  void open_stream();
  void write_behind(std::int64_t count);
  void place();
  void take_back();
  void drop_hidden_name();

  std::filesystem::path path_;
  WriteTarget target_;
  // Its name until it is placed, if it has one. After an exchange, that of the earlier file.
  std::filesystem::path hidden_;
  Descriptor file_;
  Placement placement_ = Placement::none;
  std::int64_t unsent_ = 0;  // Bytes written since the disk was last asked to take them.
};

void commit_together(std::span<PendingFile* const> files);

// Returns when all that was written is on the disk.
void sync_file(int descriptor);

// Zeroed memory for a copy of a file's content. What would take much of the free memory is a mapped
// file without a name, in the spill folder.
std::shared_ptr<void> allocate_or_spill(std::int64_t bytes);

// These name the file in their errors. The second writes all the files, or none.
void write_file(const std::filesystem::path& path, std::string_view bytes);
using FileContent = std::pair<std::filesystem::path, std::string>;
void write_files(std::span<const FileContent> contents);

}  // namespace mullion::detail
