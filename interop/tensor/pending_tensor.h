// Tensors on their way into files. Errors name the file.
#pragma once

#include <filesystem>
#include <memory>
#include <optional>

#include "mullion/interop/tensor/formats.h"

namespace mullion::detail {

bool names_npy(const std::filesystem::path& path);

// Boxes that become a file. Making one refuses what the format cannot hold, and creates nothing.
class PendingSink : public Sink {
 public:
  PendingSink(std::filesystem::path path, const Type& type, const Shape& shape,
              const FileSinkOptions& options);

  // Creates the file, unless that has been done. `write` and `finish` call it.
  void open();
  StreamFormat format() const override { return format_; }
  void write(const AnyView& from) override;
  // Ends the file, which is then ready for `commit_together`.
  PendingFile* finish();

 private:
  enum class Stage : std::uint8_t { unopened, writing, finished, failed };

  // Goes to the stage `after`, unless `work` throws.
  template <class Work>
  void advance(Stage after, const Work& work);
  void expect_whole_blocks(const Box& box) const;

  std::filesystem::path path_;
  std::optional<PendingFile> file_;
  std::unique_ptr<Encoder> encoder_;
  StreamFormat format_;
  Stage stage_ = Stage::unopened;
  std::int64_t next_ = 0;     // Row, if it goes forwards.
  std::int64_t written_ = 0;  // Elements.
};

// Dense memory that becomes a file. For a large .npy it is the file itself, mapped.
class PendingTensor {
 public:
  PendingTensor(std::filesystem::path path, const Type& type, const Shape& shape,
                const FileSinkOptions& options = {});

  AnyView view() { return tensor_.view(); }
  // Writes the file in full, which is then ready for `commit_together`.
  PendingFile* finish();

 private:
  void map(const Type& type, const Shape& shape);

  std::filesystem::path path_;
  FileSinkOptions options_;
  std::optional<PendingFile> mapped_;
  std::optional<PendingSink> sink_;
  Tensor tensor_;
  PendingFile* finished_ = nullptr;
};

}  // namespace mullion::detail
