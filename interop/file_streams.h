// NumPy, PNG, JPEG and TIFF files as the sources and sinks of `stream`. They hold a few rows or
// tiles at a time, so a file may be of any size. docs/files.md says what each format holds.
//
// Their views are dense and row-major. Errors name the file.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>

#include "mullion/interop/tensor_file.h"
#include "mullion/scheduler/stream.h"

namespace mullion {

// It reads and checks the file's header at once, and decodes nothing until it is asked to.
class FileSource final : public Source {
 public:
  // With the file's own type and shape.
  explicit FileSource(const std::filesystem::path& path, const TensorFileOptions& options = {});
  // The file must fit these, as for `load_tensor`.
  FileSource(const std::filesystem::path& path, const Type& type, const Shape& shape,
             const TensorFileOptions& options = {});

  StreamFormat format() const override { return file_->format(); }
  void read(const AnyView& into) override { file_->read(into); }

 private:
  std::unique_ptr<Source> file_;
};

// All but `jpeg` lose nothing.
enum class Compression : std::uint8_t { none, lzw, deflate, zstd, packbits, jpeg };

// A format ignores those that are not for it.
struct FileSinkOptions {
  int quality = 90;                             // Of JPEG, also inside a TIFF: from 1 to 100.
  Compression compression = Compression::none;  // Of a TIFF.
  std::int64_t tile = 0;  // The side of a TIFF's tiles, a multiple of 16. With 0 it has strips.
};

// The extension chooses the format. Until `commit`, a file already at the path is left alone, and a
// sink that is destroyed leaves nothing behind. The first extent of a .npy may be `open_extent`.
class FileSink final : public Sink {
 public:
  FileSink(const std::filesystem::path& path, const Type& type, const Shape& shape,
           const FileSinkOptions& options = {});
  FileSink(const FileSink&) = delete;
  FileSink& operator=(const FileSink&) = delete;
  ~FileSink() override;

  StreamFormat format() const override;
  void write(const AnyView& from) override;

  // Does all that can fail for lack of space, and refuses a file that lacks elements. To replace
  // several files together, finish them all and then commit them all.
  void finish();
  void commit();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace mullion
