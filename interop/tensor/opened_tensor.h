// A tensor file whose header has been read. It is then either loaded or streamed, once, so that it
// may be a pipe. Errors name the file.
#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string_view>

#include "mullion/interop/graph/open_extents.h"
#include "mullion/interop/tensor/formats.h"

namespace mullion::detail {

// What a reader can take. Any part may be left open.
struct Wanted {
  std::optional<Type> type;
  std::optional<OpenExtents> extents;

  static Wanted exactly(const Type& type, const Shape& shape) {
    return {type, OpenExtents(shape.begin(), shape.end())};
  }
};

class OpenedTensor {
 public:
  OpenedTensor(const std::filesystem::path& path, const TensorFileOptions& options,
               InputFile::Pipes pipes);
  // The bytes must outlive it.
  OpenedTensor(std::string_view bytes, const TensorFileOptions& options);

  // The file's shape in the form that is wanted. These refuse a misfit before they decode anything.
  Shape shape(const Wanted& wanted) const;
  Tensor load(const Wanted& wanted) &&;
  std::unique_ptr<Source> source(const Wanted& wanted) &&;

 private:
  // How a file meets what is wanted of it.
  struct Fit {
    Type type;
    Shape shape;
    Reading reading;
  };

  template <class Work>
  auto naming(const Work& work) const {
    return path_.empty() ? work() : with_path(path_, work);
  }
  Turn turn(int rank, bool upright) const;
  std::optional<Fit> try_fit(const Wanted& wanted, bool upright) const;
  Fit fit(const Wanted& wanted) const;

  std::filesystem::path path_;
  bool upright_;
  std::unique_ptr<Decoder> decoder_;
};

}  // namespace mullion::detail
