// The tensor file formats. Each can tell what a file holds without decoding it. Errors do not name
// the file.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "mullion/core/tensor.h"
#include "mullion/interop/io/file_bytes.h"
#include "mullion/interop/tensor_file.h"

namespace mullion::detail {

inline constexpr std::int64_t max_image_pixels = std::int64_t{1} << 28;
inline constexpr std::int64_t max_image_side = std::int64_t{1} << 20;

struct Declared {
  DType dtype = DType::u8;
  Shape shape;
  int orientation = 1;  // Exif's, from 1 to 8.
  // Whether it stores one sample for each pixel: a grey, or an index into a palette.
  bool one_sample = false;
};

// What a reader can take. A graph's input fixes all of it; a model's may leave any part open.
struct Wanted {
  std::optional<DType> dtype;
  std::optional<std::vector<std::optional<std::int64_t>>> extents;
};

// Loads the file in the form that is wanted, or refuses it before decoding. Its errors name it.
Tensor load_wanted(const std::filesystem::path& path, const Wanted& wanted,
                   const TensorFileOptions& options);

// The size of a dense tensor. Throws if it overflows.
std::int64_t dense_bytes(DType dtype, const Shape& shape);
// Refuses an image that is past the limits.
Shape image_shape(std::int64_t height, std::int64_t width, std::int64_t channels);

// Whether it is to be a PNG or a .npy file. Refuses any other, and a tensor that is no image.
bool saves_as_png(const std::filesystem::path& path, const Type& type, const Shape& shape);

bool is_npy(std::string_view bytes);
// NumPy saves bfloat16 as two bytes of no type, which this declares as bf16.
Declared peek_npy(std::string_view bytes);
Tensor decode_npy(const FileBytes& file);
// All that comes before the elements. Its length is a multiple of 64.
std::string npy_preamble(DType dtype, const Shape& shape);

bool is_png(std::string_view bytes);
Declared peek_png(std::string_view bytes);
struct PngReading {
  bool narrow = false;      // 16-bit samples are scaled to 8 bits.
  bool one_sample = false;  // Neither a palette nor a transparent colour is applied.
};
Tensor decode_png(std::string_view bytes, PngReading reading);
void expect_png_can_hold(DType dtype, const Shape& shape);
std::string encode_png(const AnyView& dense);

bool is_jpeg(std::string_view bytes);
Declared peek_jpeg(std::string_view bytes);
Tensor decode_jpeg(std::string_view bytes);

// An integer of up to 4 bytes, or 0 if it lies past the end.
std::uint32_t unsigned_at(std::string_view bytes, std::size_t at, std::size_t size,
                          bool big_endian);

inline constexpr std::string_view exif_signature("Exif\0\0", 6);
// 1, which is upright as stored, if the Exif data has no orientation or is damaged.
int exif_orientation(std::string_view exif);
Shape upright_shape(Shape stored, int orientation);
Tensor turned_upright(Tensor image, int orientation);

}  // namespace mullion::detail
