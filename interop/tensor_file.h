// Tensors in NumPy, PNG, JPEG and TIFF files. A file is recognised by its content when it is read,
// and by its extension when it is written. It is written whole or not at all. file_streams.h reads
// and writes the same files a part at a time.
//
// An image is [height, width, channels]: grey, grey and alpha, RGB or RGBA. The pages of a TIFF are
// one more axis in front.
#pragma once

#include <filesystem>
#include <memory>
#include <string_view>

#include "mullion/core/tensor.h"

namespace mullion {

struct TensorFileOptions {
  // Turns and mirrors an image as its Exif orientation says, so that it is as a viewer shows it.
  bool upright = false;
};

// With the file's own type and shape. A large .npy file is mapped, and so read-only; one in Fortran
// order keeps its strides. `Tensor::copy_of` gives a dense and writable tensor.
Tensor load_tensor(const std::filesystem::path& path, const TensorFileOptions& options = {});
// Refuses any other type or shape before it decodes anything. The file holds bf16 as u16 or V2, and
// a quantised type as its integers. A 16-bit image is scaled if u8 is asked for. A grey image also
// fits [height, width], and so does one with a palette, which then gives its indices.
Tensor load_tensor(const std::filesystem::path& path, const Type& type, const Shape& shape,
                   const TensorFileOptions& options = {});
// From the bytes of a file, which are copied.
Tensor parse_tensor(std::string_view bytes, const TensorFileOptions& options = {});

// To a .npy file, or if it is an image, to a .png, .jpg or .tif file.
void save_tensor(const std::filesystem::path& path, const AnyView& view);

// Dense memory that becomes a file. For a large .npy it is the file itself, mapped, so a run can
// write more than fits in memory. Until `commit`, a file already at the path is left alone.
class TensorWriter {
 public:
  TensorWriter(const std::filesystem::path& path, const Type& type, const Shape& shape);
  TensorWriter(TensorWriter&&) noexcept;
  TensorWriter& operator=(TensorWriter&&) noexcept;
  ~TensorWriter();

  // Do not write to it after `finish` or `commit`.
  AnyView view() const;
  // Does all that can fail for lack of space. To replace several files together, finish them all
  // and then commit them all.
  void finish();
  void commit();

 private:
  struct State;
  State& state() const;

  std::unique_ptr<State> state_;
};

}  // namespace mullion
