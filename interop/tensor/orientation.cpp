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

Turn upright_turn(int orientation, int rank) {
  if (orientation == 1) return {};
  Turn turn;
  for (int axis = 0; axis < rank; ++axis) turn.push_back({axis});
  TurnedAxis& rows = turn[rank - 3];
  TurnedAxis& columns = turn[rank - 2];
  if (orientation >= 5) std::swap(rows, columns);
  // 1 to 4 flip neither axis, the columns, both and the rows. 5 to 8 do so after the transpose.
  const int flips = (orientation - 1) % 4;
  rows.flipped = flips >= 2;
  columns.flipped = flips == 1 || flips == 2;
  return turn;
}

}  // namespace mullion::detail
