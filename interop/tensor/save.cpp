#include <array>
#include <cstring>
#include <utility>

#include "mullion/core/detail/math.h"
#include "mullion/interop/tensor/pending_tensor.h"

namespace mullion {
namespace detail {
namespace {

bool has_extension(const std::filesystem::path& path, std::string_view extension) {
  return lower_case(path.filename().native()).ends_with(extension);
}

std::unique_ptr<Encoder> encoder_for(const std::filesystem::path& path, const FileForm& encoding) {
  if (encoding.options.quality < 1 || encoding.options.quality > 100) {
    fail(ErrorCode::invalid_argument, "the quality is ", encoding.options.quality,
         ", but must be from 1 to 100");
  }
  if (names_npy(path)) return npy_encoder(encoding);
  if (has_extension(path, ".png")) return png_encoder(encoding);
  if (has_extension(path, ".jpg") || has_extension(path, ".jpeg")) return jpeg_encoder(encoding);
  if (has_extension(path, ".tif") || has_extension(path, ".tiff")) return tiff_encoder(encoding);
  fail(ErrorCode::invalid_argument, "a tensor is saved to a .npy, .png, .jpg or .tif file");
}

bool names_stream(const std::filesystem::path& path) {
  return write_target(path).kind == WriteTarget::Kind::stream;
}

}  // namespace

bool names_npy(const std::filesystem::path& path) { return has_extension(path, ".npy"); }

PendingSink::PendingSink(std::filesystem::path path, const Type& type, const Shape& shape,
                         const FileSinkOptions& options)
    : path_(std::move(path)) {
  with_path(path_, [&] {
    encoder_ = encoder_for(path_, {type.dtype, shape, options, names_stream(path_)});
    format_ = encoder_->format();
  });
  format_.type = type;
}

template <class Work>
void PendingSink::advance(Stage after, const Work& work) {
  with_path(path_, [&] {
    if (stage_ == Stage::failed) fail(ErrorCode::io, "an earlier write to it failed");
    stage_ = Stage::failed;
    work();
    stage_ = after;
  });
}

void PendingSink::open() {
  if (stage_ != Stage::unopened) return;
  advance(Stage::writing, [&] { encoder_->start(file_.emplace(path_)); });
}

void PendingSink::expect_whole_blocks(const Box& box) const {
  for (int axis = 0; axis < format_.block.rank(); ++axis) {
    const std::int64_t block = format_.block[axis];
    const auto [lo, hi] = box[axis];
    if (block > 0 && (lo % block != 0 || (hi % block != 0 && hi != format_.shape[axis]))) {
      fail(ErrorCode::invalid_argument, "it is written in whole blocks of ", format_.block,
           ", so it cannot take ", box);
    }
  }
}

void PendingSink::write(const AnyView& from) {
  with_path(path_, [&] {
    if (stage_ == Stage::finished) fail(ErrorCode::invalid_argument, "it is finished already");
    expect_stream_view(from, format_, next_);
    if (!is_empty(from.box())) expect_whole_blocks(from.box());
  });
  if (is_empty(from.box())) return;
  open();
  advance(Stage::writing, [&] { encoder_->write(from); });
  if (format_.forwards) next_ = from.box()[0].hi;
  written_ += volume(from.box());
}

PendingFile* PendingSink::finish() {
  if (stage_ == Stage::finished) return &*file_;
  if (stage_ != Stage::failed && !has_open_end(format_.shape) &&
      written_ != volume(format_.shape)) {
    fail(ErrorCode::invalid_argument, quote(path_.native()), ": ", written_,
         " elements were written, but ", describe(format_.type, format_.shape), " has ",
         volume(format_.shape));
  }
  open();
  advance(Stage::finished, [&] {
    encoder_->end();
    file_->finish();
  });
  return &*file_;
}

// Other files are opened late, so that thousands of them need no more than one descriptor.
PendingTensor::PendingTensor(std::filesystem::path path, const Type& type, const Shape& shape,
                             const FileSinkOptions& options)
    : path_(std::move(path)), options_(options), sink_(std::in_place, path_, type, shape, options) {
  with_path(path_, [&] {
    const std::int64_t size = dense_bytes(type.dtype, shape);
    if (!names_npy(path_) || size < map_threshold) {
      tensor_ = Tensor(type, shape);
      return;
    }
    if (!names_stream(path_)) map(type, shape);
    if (mapped_) return;
    const std::shared_ptr<void> memory = allocate_or_spill(size);
    tensor_ = Tensor(AnyView(memory.get(), type, shape), memory);
  });
}

// Leaves `mapped_` empty on a file system that cannot map.
void PendingTensor::map(const Type& type, const Shape& shape) {
  const std::string preamble = npy_preamble(type.dtype, shape);
  const std::shared_ptr<void> memory =
      mapped_.emplace(path_).map(checked_add(std::ssize(preamble), dense_bytes(type.dtype, shape)));
  if (!memory) return mapped_.reset();
  std::memcpy(memory.get(), preamble.data(), preamble.size());
  tensor_ =
      Tensor(AnyView(static_cast<char*>(memory.get()) + preamble.size(), type, shape), memory);
}

PendingFile* PendingTensor::finish() {
  if (finished_) return finished_;
  if (mapped_) {
    with_path(path_, [&] { mapped_->finish(); });
    return finished_ = &*mapped_;
  }
  // Afresh, in case an earlier attempt failed halfway.
  sink_.emplace(path_, tensor_.type(), tensor_.shape(), options_).write(tensor_.view());
  return finished_ = sink_->finish();
}

}  // namespace detail

struct TensorWriter::State : detail::PendingTensor {
  using PendingTensor::PendingTensor;
};

TensorWriter::TensorWriter(const std::filesystem::path& path, const Type& type, const Shape& shape)
    : state_(std::make_unique<State>(path, type, shape)) {}

TensorWriter::TensorWriter(TensorWriter&&) noexcept = default;
TensorWriter& TensorWriter::operator=(TensorWriter&&) noexcept = default;
TensorWriter::~TensorWriter() = default;

TensorWriter::State& TensorWriter::state() const {
  if (!state_) detail::fail(ErrorCode::invalid_argument, "this TensorWriter was moved from");
  return *state_;
}

AnyView TensorWriter::view() const { return state().view(); }

void TensorWriter::finish() { state().finish(); }

void TensorWriter::commit() { detail::commit_together(std::array{state().finish()}); }

void save_tensor(const std::filesystem::path& path, const AnyView& view) {
  TensorWriter writer(path, view.type(), view.shape());
  copy(writer.view(), view);
  writer.commit();
}

struct FileSink::State : detail::PendingSink {
  using PendingSink::PendingSink;
};

FileSink::FileSink(const std::filesystem::path& path, const Type& type, const Shape& shape,
                   const FileSinkOptions& options)
    : state_(std::make_unique<State>(path, type, shape, options)) {
  state_->open();
}

FileSink::~FileSink() = default;

StreamFormat FileSink::format() const { return state_->format(); }

void FileSink::write(const AnyView& from) { state_->write(from); }

void FileSink::finish() { state_->finish(); }

void FileSink::commit() { detail::commit_together(std::array{state_->finish()}); }

}  // namespace mullion
