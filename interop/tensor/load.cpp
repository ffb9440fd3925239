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

Tensor decode_tensor(const FileBytes& file, bool narrow) {
  if (is_npy(file.bytes)) return decode_npy(file);
  if (is_png(file.bytes)) return decode_png(file.bytes, narrow);
  if (is_jpeg(file.bytes)) return decode_jpeg(file.bytes);
  refuse_format(file.bytes);
}

bool fits(const Declared& found, bool image, DType dtype, const Shape& shape) {
  const bool from_u16 = image ? dtype == DType::u8 : dtype == DType::bf16;
  const bool grey = image && shape.rank() == 2 && found.shape == Shape{shape[0], shape[1], 1};
  return (found.dtype == dtype || (found.dtype == DType::u16 && from_u16)) &&
         (found.shape == shape || grey);
}

// The same elements under another type of their size, and without a last axis of 1 if asked.
Tensor relabelled(Tensor tensor, const Type& type, const Shape& shape) {
  AnyView view = tensor.view();
  ViewAccess::type(view) = type;
  if (shape.rank() != view.rank()) view = AnyView(view.mutable_data(), type, shape);
  return {view, std::make_shared<Tensor>(std::move(tensor))};
}

}  // namespace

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

Tensor parse_tensor(std::string_view bytes) { return detail::decode_tensor({bytes}, false); }

Tensor load_tensor(const std::filesystem::path& path) {
  return detail::with_path(
      path, [&] { return detail::decode_tensor(detail::read_tensor_file(path), false); });
}

Tensor load_tensor(const std::filesystem::path& path, const Type& type, const Shape& shape) {
  return detail::with_path(path, [&] {
    const detail::FileBytes file = detail::read_tensor_file(path);
    const detail::Declared found = detail::peek_tensor(file.bytes);
    if (!detail::fits(found, !detail::is_npy(file.bytes), type.dtype, shape)) {
      detail::fail(ErrorCode::bad_file, "expected ", detail::describe(type.dtype, shape),
                   type.dtype == DType::bf16 ? " (its bits, as u16)" : "", ", but found ",
                   detail::describe(found.dtype, found.shape));
    }
    return detail::relabelled(detail::decode_tensor(file, type.dtype == DType::u8), type, shape);
  });
}

}  // namespace mullion
