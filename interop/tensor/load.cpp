#include <algorithm>

#include "mullion/core/detail/math.h"
#include "mullion/core/detail/view_access.h"
#include "mullion/interop/tensor/formats.h"
#include "mullion/interop/tensor_file.h"

namespace mullion::detail {
namespace {

[[noreturn]] void refuse_format(std::string_view bytes) {
  if (bytes.empty()) fail(ErrorCode::bad_file, "it is empty");
  if (bytes.starts_with("PK\3\4")) {
    fail(ErrorCode::unsupported, "it is a zip archive, such as .npz; unzip it to get .npy files");
  }
  fail(ErrorCode::bad_file, "it is not a .npy, PNG or JPEG file");
}

FileBytes read_tensor_file(const std::filesystem::path& path) {
  return read_file(path, std::numeric_limits<std::int64_t>::max(), [](std::string_view start) {
    return is_npy(start) || is_png(start) || is_jpeg(start);
  });
}

Declared peek_tensor(std::string_view bytes) {
  if (is_npy(bytes)) return peek_npy(bytes);
  if (is_png(bytes)) return peek_png(bytes);
  if (is_jpeg(bytes)) return peek_jpeg(bytes);
  refuse_format(bytes);
}

// How a file meets what is wanted of it.
struct Fit {
  DType dtype;
  Shape shape;
  bool one_sample = false;
};

bool has_extents(const Shape& shape, const Wanted& wanted) {
  return !wanted.extents || std::equal(shape.begin(), shape.end(), wanted.extents->begin(),
                                       wanted.extents->end(), [](std::int64_t found, auto extent) {
                                         return extent.value_or(found) == found;
                                       });
}

std::optional<Fit> fit_of(const Declared& found, bool image, const Wanted& wanted, bool upright) {
  const DType dtype = wanted.dtype.value_or(found.dtype);
  const bool from_u16 = image ? dtype == DType::u8 : dtype == DType::bf16;
  if (found.dtype != dtype && !(found.dtype == DType::u16 && from_u16)) return std::nullopt;
  const Shape shape = upright ? upright_shape(found.shape, found.orientation) : found.shape;
  if (has_extents(shape, wanted)) return Fit{dtype, shape};
  if (!found.one_sample) return std::nullopt;
  for (const Shape& samples : {Shape{shape[0], shape[1]}, Shape{shape[0], shape[1], 1}}) {
    if (has_extents(samples, wanted)) return Fit{dtype, samples, true};
  }
  return std::nullopt;
}

// u8[?, ?, 3]
std::string wanted_text(const Wanted& wanted) {
  std::string result = wanted.dtype ? text(*wanted.dtype) : "";
  if (!wanted.extents) return result;
  std::string list;
  for (const std::optional<std::int64_t>& extent : *wanted.extents) {
    list += (list.empty() ? "" : ", ") + (extent ? text(*extent) : "?");
  }
  return result + "[" + list + "]";
}

[[noreturn]] void refuse_misfit(const Declared& found, bool image, const Wanted& wanted,
                                bool upright) {
  std::string advice;
  if (fit_of(found, image, wanted, !upright)) {
    advice = text("; its Exif orientation is ", found.orientation,
                  upright ? ", and it fits as it is stored, without --upright"
                          : ", and it fits once it is turned upright (--upright)");
  }
  fail(ErrorCode::bad_file, "expected ", wanted_text(wanted),
       wanted.dtype == DType::bf16 ? " (its bits, as u16 or V2)" : "", ", but found ",
       describe(found.dtype, upright ? upright_shape(found.shape, found.orientation) : found.shape),
       advice);
}

// The same elements under another type of their size, and without a last axis of 1 if asked.
Tensor relabelled(Tensor tensor, const Type& type, const Shape& shape) {
  if (tensor.type() == type && tensor.shape() == shape) return tensor;
  AnyView view = tensor.view();
  ViewAccess::type(view) = type;
  if (shape.rank() != view.rank()) view = AnyView(view.mutable_data(), type, shape);
  return {view, std::make_shared<Tensor>(std::move(tensor))};
}

Tensor decode_tensor(const FileBytes& file, const Wanted& wanted, bool upright) {
  const Declared found = peek_tensor(file.bytes);
  if (found.dtype == DType::bf16 && wanted.dtype != DType::bf16) {
    fail(
        ErrorCode::unsupported,
        R"(it holds a structured or void array ("V2"), which is read only where bf16 is expected)");
  }
  const bool image = !is_npy(file.bytes);
  const std::optional<Fit> fit = fit_of(found, image, wanted, upright);
  if (!fit) refuse_misfit(found, image, wanted, upright);
  Tensor tensor = !image ? decode_npy(file)
                  : is_png(file.bytes)
                      ? decode_png(file.bytes, {fit->dtype == DType::u8, fit->one_sample})
                      : decode_jpeg(file.bytes);
  if (upright) tensor = turned_upright(std::move(tensor), found.orientation);
  return relabelled(std::move(tensor), fit->dtype, fit->shape);
}

}  // namespace

Tensor load_wanted(const std::filesystem::path& path, const Wanted& wanted,
                   const TensorFileOptions& options) {
  return with_path(path,
                   [&] { return decode_tensor(read_tensor_file(path), wanted, options.upright); });
}

std::int64_t dense_bytes(DType dtype, const Shape& shape) {
  return checked_mul(volume(shape), size_of(dtype));
}

Shape image_shape(std::int64_t height, std::int64_t width, std::int64_t channels) {
  if (std::max(height, width) > max_image_side || height * width > max_image_pixels) {
    fail(ErrorCode::limit, "an image of ", width, " x ", height, " is over the limit of ",
         max_image_pixels, " pixels, or ", max_image_side, " on a side");
  }
  return {height, width, channels};
}

}  // namespace mullion::detail

namespace mullion {

Tensor parse_tensor(std::string_view bytes, const TensorFileOptions& options) {
  return detail::decode_tensor({bytes}, {}, options.upright);
}

Tensor load_tensor(const std::filesystem::path& path, const TensorFileOptions& options) {
  return detail::load_wanted(path, {}, options);
}

Tensor load_tensor(const std::filesystem::path& path, const Type& type, const Shape& shape,
                   const TensorFileOptions& options) {
  detail::Wanted wanted{type.dtype};
  wanted.extents.emplace(shape.begin(), shape.end());
  return detail::relabelled(detail::load_wanted(path, wanted, options), type, shape);
}

}  // namespace mullion
