// Opens a tensor file of any format, and fits it to what its reader wants.
//
// A decoder declares what the file stores. An image can be read in several forms, and the first
// that has the wanted type and extents is taken. A grey TIFF of u16[480, 640, 1] also fits
// [480, 640], [1, 480, 640, 1] and [1, 480, 640], each as u8 too. The decoder is told the form
// before it decodes anything, and its result is then turned (turn.h) and given that shape.
#include <algorithm>
#include <utility>

#include "mullion/core/detail/view_access.h"
#include "mullion/interop/tensor/opened_tensor.h"

namespace mullion::detail {
namespace {

bool is_tensor_file(std::string_view start) {
  return is_npy(start) || is_png(start) || is_jpeg(start) || is_tiff(start);
}

std::unique_ptr<Decoder> decoder_for(std::shared_ptr<const InputFile> file) {
  const std::string start = file->bytes_at(0, 8);
  if (is_npy(start)) return npy_decoder(std::move(file));
  if (is_png(start)) return png_decoder(std::move(file));
  if (is_jpeg(start)) return jpeg_decoder(std::move(file));
  if (is_tiff(start)) return tiff_decoder(std::move(file));
  if (start.empty()) fail(ErrorCode::bad_file, "it is empty");
  if (start.starts_with("PK\3\4")) {
    fail(ErrorCode::unsupported, "it is a zip archive, such as .npz; unzip it to get .npy files");
  }
  fail(ErrorCode::bad_file, "it is not a .npy, PNG, JPEG or TIFF file");
}

Shape first_axes(const Shape& shape, int rank) { return Shape(std::span(shape.begin(), rank)); }

// The shapes that an image fits, in the order of preference, and how it is then read.
std::vector<std::pair<Shape, Reading>> forms_of(const Declared& found, const Shape& shape) {
  std::vector<std::pair<Shape, Reading>> forms = {{shape, {}}};
  if (found.one_sample) {
    Shape samples = first_axes(shape, shape.rank() - 1);
    forms.push_back({samples, {.one_sample = true}});
    samples.push_back(1);
    forms.push_back({samples, {.one_sample = true}});
  }
  for (std::size_t k = 0, count = forms.size(); found.one_page && k < count; ++k) {
    Shape pages = {1};
    for (const std::int64_t extent : forms[k].first) pages.push_back(extent);
    forms.push_back({pages, {.one_sample = forms[k].second.one_sample, .as_page = true}});
  }
  return forms;
}

// A decoder as its caller sees it: under the type that was asked for, which has the same size, and
// perhaps without a last axis of 1.
class FittedSource final : public Source {
 public:
  FittedSource(std::filesystem::path path, std::unique_ptr<Source> decoder, const Type& type,
               const Shape& shape)
      : path_(std::move(path)), decoder_(std::move(decoder)), stored_(decoder_->format()) {
    format_ = stored_;
    format_.type = type;
    format_.shape = shape;
    format_.block = first_axes(stored_.block, std::min(stored_.block.rank(), shape.rank()));
  }

  StreamFormat format() const override { return format_; }

  void read(const AnyView& into) override {
    with_path(path_, [&] {
      if (failed_) fail(ErrorCode::io, "an earlier read of it failed");
      expect_stream_view(into, format_, next_);
      if (is_empty(into.box())) return;
      into.mutable_data();
      AnyView view = with_unit_axes(into, false, into.rank() < stored_.shape.rank());
      ViewAccess::type(view) = stored_.type;
      failed_ = true;
      decoder_->read(view);
      failed_ = false;
      if (format_.forwards) next_ = into.box()[0].hi;
    });
  }

 private:
  std::filesystem::path path_;
  std::unique_ptr<Source> decoder_;
  StreamFormat stored_;
  StreamFormat format_;
  std::int64_t next_ = 0;
  bool failed_ = false;
};

}  // namespace

OpenedTensor::OpenedTensor(const std::filesystem::path& path, const TensorFileOptions& options,
                           InputFile::Pipes pipes)
    : path_(path), upright_(options.upright) {
  decoder_ = with_path(
      path, [&] { return decoder_for(std::make_shared<InputFile>(path, pipes, is_tensor_file)); });
}

OpenedTensor::OpenedTensor(std::string_view bytes, const TensorFileOptions& options)
    : upright_(options.upright), decoder_(decoder_for(std::make_shared<InputFile>(bytes))) {}

Turn OpenedTensor::turn(int rank, bool upright) const {
  const Declared& found = decoder_->declared;
  return found.image && upright ? upright_turn(decoder_->orientation(), rank) : found.turn;
}

std::optional<OpenedTensor::Fit> OpenedTensor::try_fit(const Wanted& wanted, bool upright) const {
  const Declared& found = decoder_->declared;
  const Type type = wanted.type.value_or(found.dtype);
  const bool from_u16 = type.dtype == (found.image ? DType::u8 : DType::bf16);
  if (found.dtype != type.dtype && !(found.dtype == DType::u16 && from_u16)) return std::nullopt;
  const Shape whole = turned_shape(found.shape, turn(found.shape.rank(), upright));
  for (auto [shape, reading] : forms_of(found, whole)) {
    reading.narrow = found.dtype == DType::u16 && type.dtype == DType::u8;
    if (!wanted.extents || has_extents(shape, *wanted.extents)) return Fit{type, shape, reading};
  }
  return std::nullopt;
}

OpenedTensor::Fit OpenedTensor::fit(const Wanted& wanted) const {
  const Declared& found = decoder_->declared;
  const bool wants_bf16 = wanted.type && wanted.type->dtype == DType::bf16;
  if (found.dtype == DType::bf16 && !wants_bf16) {
    fail(
        ErrorCode::unsupported,
        R"(it holds a structured or void array ("V2"), which is read only where bf16 is expected)");
  }
  if (const std::optional<Fit> fitting = try_fit(wanted, upright_)) return *fitting;
  std::string advice;
  if (try_fit(wanted, !upright_)) {
    advice = text("; its Exif orientation is ", decoder_->orientation(),
                  upright_ ? ", and it fits as it is stored, without --upright"
                           : ", and it fits once it is turned upright (--upright)");
  }
  fail(ErrorCode::bad_file, "expected ", wanted.type ? name_of(wanted.type->dtype) : "",
       wanted.extents ? extents_text(*wanted.extents) : "",
       wants_bf16 ? " (its bits, as u16 or V2)" : "", ", but found ",
       describe(found.dtype, turned_shape(found.shape, turn(found.shape.rank(), upright_))),
       advice);
}

Shape OpenedTensor::shape(const Wanted& wanted) const {
  return naming([&] { return fit(wanted).shape; });
}

Tensor OpenedTensor::load(const Wanted& wanted) && {
  return naming([&] {
    const Fit form = fit(wanted);
    const Declared& found = decoder_->declared;
    if (const int rank = found.shape.rank(); found.image) {
      expect_holdable(found.shape[rank - 3], found.shape[rank - 2],
                      "; stream it instead (--memory)");
    }
    decoder_->choose(form.reading);
    const auto tensor = std::make_shared<Tensor>(decoder_->read_whole());
    AnyView view = tensor->view();
    if (const Turn turning = turn(view.rank(), upright_); turning.rank() > 0) {
      view = turned_view(view, turning);
      if (found.image) view = (*tensor = Tensor::copy_of(view)).view();
    }
    ViewAccess::type(view) = form.type;
    if (view.rank() != form.shape.rank()) view = {view.mutable_data(), form.type, form.shape};
    return Tensor(view, tensor);
  });
}

std::unique_ptr<Source> OpenedTensor::source(const Wanted& wanted) && {
  return naming([&] {
    const Fit form = fit(wanted);
    decoder_->choose(form.reading);
    const Turn turning = turn(decoder_->format().shape.rank(), upright_);
    return std::make_unique<FittedSource>(path_, turned_source(std::move(decoder_), turning),
                                          form.type, form.shape);
  });
}

}  // namespace mullion::detail

namespace mullion {

using detail::OpenedTensor;
using Pipes = detail::InputFile::Pipes;

Tensor parse_tensor(std::string_view bytes, const TensorFileOptions& options) {
  return OpenedTensor(bytes, options).load({});
}

Tensor load_tensor(const std::filesystem::path& path, const TensorFileOptions& options) {
  return OpenedTensor(path, options, Pipes::in_memory).load({});
}

Tensor load_tensor(const std::filesystem::path& path, const Type& type, const Shape& shape,
                   const TensorFileOptions& options) {
  return OpenedTensor(path, options, Pipes::in_memory).load(detail::Wanted::exactly(type, shape));
}

FileSource::FileSource(const std::filesystem::path& path, const TensorFileOptions& options)
    : file_(OpenedTensor(path, options, Pipes::on_disk).source({})) {}

FileSource::FileSource(const std::filesystem::path& path, const Type& type, const Shape& shape,
                       const TensorFileOptions& options)
    : file_(OpenedTensor(path, options, Pipes::on_disk)
                .source(detail::Wanted::exactly(type, shape))) {}

}  // namespace mullion
