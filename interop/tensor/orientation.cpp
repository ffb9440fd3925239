// Exif orientation. Exif is a TIFF file: a byte order, the offset of a directory, and there a count
// of 12-byte entries, each a tag, a type, a count and a value.
#include <utility>

#include "mullion/interop/tensor/formats.h"

namespace mullion::detail {

std::uint32_t unsigned_at(std::string_view bytes, std::size_t at, std::size_t size,
                          bool big_endian) {
  if (at + size > bytes.size()) return 0;
  std::uint32_t value = 0;
  for (std::size_t k = 0; k < size; ++k) {
    value = value << 8 | static_cast<unsigned char>(bytes[at + (big_endian ? k : size - 1 - k)]);
  }
  return value;
}

int exif_orientation(std::string_view exif) {
  constexpr std::uint32_t orientation_tag = 0x112;
  constexpr std::uint32_t long_type = 4;  // Some programs write this, and not a short.
  if (exif.starts_with(exif_signature)) exif.remove_prefix(exif_signature.size());
  if (!exif.starts_with("MM") && !exif.starts_with("II")) return 1;
  const auto number = [&](std::size_t at, std::size_t size) {
    return unsigned_at(exif, at, size, exif[0] == 'M');
  };
  const std::size_t directory = number(4, 4);
  for (std::size_t k = 0; k < number(directory, 2); ++k) {
    const std::size_t entry = directory + 2 + 12 * k;
    if (number(entry, 2) != orientation_tag) continue;
    const std::uint32_t value = number(entry + 8, number(entry + 2, 2) == long_type ? 4 : 2);
    return value >= 1 && value <= 8 ? static_cast<int>(value) : 1;
  }
  return 1;
}

Shape upright_shape(Shape stored, int orientation) {
  if (orientation >= 5) std::swap(stored[0], stored[1]);
  return stored;
}

Tensor turned_upright(Tensor image, int orientation) {
  if (orientation == 1) return image;
  const AnyView stored = image.view();
  const Shape shape = upright_shape(stored.shape(), orientation);
  Index strides = stored.strides();
  if (orientation >= 5) std::swap(strides[0], strides[1]);
  const auto* corner = static_cast<const std::byte*>(stored.data());
  const auto flip = [&](int axis) {
    corner += (shape[axis] - 1) * strides[axis] * size_of(stored.dtype());
    strides[axis] = -strides[axis];
  };
  // 1 to 4 flip neither axis, the columns, both and the rows. 5 to 8 do so after the transpose.
  const int flips = (orientation - 1) % 4;
  if (flips >= 2) flip(0);
  if (flips == 1 || flips == 2) flip(1);
  return Tensor::copy_of(AnyView(corner, stored.type(), shape, strides));
}

}  // namespace mullion::detail
