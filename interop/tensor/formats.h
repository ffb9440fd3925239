// The tensor file formats. Each can tell what a file holds without decoding it. Errors do not name
// the file.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "mullion/core/tensor.h"
#include "mullion/interop/io/file_bytes.h"

namespace mullion::detail {

inline constexpr std::int64_t max_image_pixels = std::int64_t{1} << 28;
inline constexpr std::int64_t max_image_side = std::int64_t{1} << 20;

struct Declared {
  DType dtype = DType::u8;
  Shape shape;
};

// The size of a dense tensor. Throws if it overflows.
std::int64_t dense_bytes(DType dtype, const Shape& shape);
// Refuses an image that is past the limits.
Shape image_shape(std::int64_t height, std::int64_t width, std::int64_t channels);

// Whether it is to be a PNG or a .npy file. Refuses any other, and a tensor that is no image.
bool saves_as_png(const std::filesystem::path& path, const Type& type, const Shape& shape);

bool is_npy(std::string_view bytes);
Declared peek_npy(std::string_view bytes);
Tensor decode_npy(const FileBytes& file);
// All that comes before the elements. Its length is a multiple of 64.
std::string npy_preamble(DType dtype, const Shape& shape);

bool is_png(std::string_view bytes);
Declared peek_png(std::string_view bytes);
// With `narrow`, 16-bit samples are scaled to 8 bits.
Tensor decode_png(std::string_view bytes, bool narrow);
void expect_png_can_hold(DType dtype, const Shape& shape);
std::string encode_png(const AnyView& dense);

bool is_jpeg(std::string_view bytes);
Declared peek_jpeg(std::string_view bytes);
Tensor decode_jpeg(std::string_view bytes);

}  // namespace mullion::detail
