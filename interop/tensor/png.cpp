// PNG through libpng. Samples are kept as they are stored, with no gamma or colour correction.
#include <png.h>

#include <array>
#include <csetjmp>
#include <cstdio>
#include <cstring>
#include <new>

#include "mullion/interop/tensor/formats.h"

namespace mullion::detail {
namespace {

// Owns libpng's state, and turns its long jumps into exceptions.
class PngCodec {
 public:
  explicit PngCodec(bool reading) : reading_(reading) {
    png_ = (reading ? png_create_read_struct : png_create_write_struct)(
        PNG_LIBPNG_VER_STRING, this, on_error, [](png_structp, png_const_charp) {});
    info_ = png_ ? png_create_info_struct(png_) : nullptr;
    if (!info_) {
      release();
      throw std::bad_alloc();
    }
    png_set_user_limits(png_, PNG_UINT_31_MAX, PNG_UINT_31_MAX);
  }
  PngCodec(const PngCodec&) = delete;
  PngCodec& operator=(const PngCodec&) = delete;
  ~PngCodec() { release(); }

  // A jump leaves `calls` without unwinding, so it must hold nothing that has a destructor.
  template <class Calls>
  void call(const Calls& calls) {
    if (setjmp(png_jmpbuf(png_))) {
      if (!reading_) fail(ErrorCode::io, "cannot encode the PNG: ", message_.data());
      fail(ErrorCode::bad_file, "it is a damaged PNG: ", message_.data());
    }
    calls(png_, info_);
  }

 private:
  static void on_error(png_structp png, png_const_charp message) {
    auto& kept = static_cast<PngCodec*>(png_get_error_ptr(png))->message_;
    std::snprintf(kept.data(), kept.size(), "%s", message);
    png_longjmp(png, 1);
  }
  void release() {
    if (reading_) {
      png_destroy_read_struct(&png_, &info_, nullptr);
    } else {
      png_destroy_write_struct(&png_, &info_);
    }
  }

  bool reading_;
  png_structp png_ = nullptr;
  png_infop info_ = nullptr;
  std::array<char, 200> message_ = {};
};

void take_png_bytes(png_structp png, png_bytep to, std::size_t count) {
  auto& rest = *static_cast<std::string_view*>(png_get_io_ptr(png));
  if (rest.size() < count) png_error(png, "it is truncated");
  std::memcpy(to, rest.data(), count);
  rest.remove_prefix(count);
}

void give_png_bytes(png_structp png, png_bytep from, std::size_t count) {
  try {
    static_cast<std::string*>(png_get_io_ptr(png))->append(reinterpret_cast<char*>(from), count);
    return;
  } catch (const std::bad_alloc&) {  // It must not unwind through libpng.
  }
  png_error(png, "out of memory");
}

// Reads up to the pixels, and sets the codec to give whole samples of 8 or 16 bits.
Declared start_png(PngCodec& codec, std::string_view& rest, PngReading reading) {
  constexpr std::size_t best_deflate_ratio = 1032;
  const std::size_t file_size = rest.size();
  Declared declared;
  codec.call([&](png_structp png, png_infop info) {
    png_set_read_fn(png, &rest, take_png_bytes);
    png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_NEVER, nullptr, -1);  // Text and profiles.
    png_read_info(png, info);
    const std::uint32_t height = png_get_image_height(png, info);
    const std::uint32_t width = png_get_image_width(png, info);
    image_shape(height, width, 1);
    if (png_get_rowbytes(png, info) * height / best_deflate_ratio > file_size) {
      png_error(png, "it is truncated, as it is far too short for the size that it declares");
    }
    const bool one_sample = png_get_channels(png, info) == 1;
    if (!reading.one_sample) {
      png_set_expand(png);
    } else if (png_get_color_type(png, info) == PNG_COLOR_TYPE_PALETTE) {
      png_set_packing(png);
    } else {
      png_set_expand_gray_1_2_4_to_8(png);
    }
    if (reading.narrow) png_set_scale_16(png);
    png_set_swap(png);
    png_set_interlace_handling(png);
    png_read_update_info(png, info);
    declared = {png_get_bit_depth(png, info) == 16 ? DType::u16 : DType::u8,
                image_shape(height, width, png_get_channels(png, info))};
    declared.one_sample = one_sample;
  });
  return declared;
}

// The chunk may come after the pixels, which libpng would have to decode to get there. A chunk is a
// length, a name, its data and a checksum.
std::string_view png_exif(std::string_view bytes) {
  for (std::size_t at = 8; at + 8 <= bytes.size();) {
    const std::size_t length = unsigned_at(bytes, at, 4, true);
    if (bytes.substr(at + 4, 4) == "eXIf") return bytes.substr(at + 8, length);
    at += length + 12;
  }
  return {};
}

}  // namespace

bool is_png(std::string_view bytes) { return bytes.starts_with("\x89PNG"); }

Declared peek_png(std::string_view bytes) {
  PngCodec codec(true);
  std::string_view rest = bytes;
  Declared declared = start_png(codec, rest, {});
  declared.orientation = exif_orientation(png_exif(bytes));
  return declared;
}

Tensor decode_png(std::string_view bytes, PngReading reading) {
  PngCodec codec(true);
  const Declared declared = start_png(codec, bytes, reading);
  Tensor image(declared.dtype, declared.shape);
  auto* pixels = static_cast<png_bytep>(image.view().mutable_data());
  codec.call([&](png_structp png, png_infop info) {
    const bool interlaced = png_get_interlace_type(png, info) != PNG_INTERLACE_NONE;
    for (int pass = 0; pass < (interlaced ? PNG_INTERLACE_ADAM7_PASSES : 1); ++pass) {
      for (std::int64_t y = 0; y < declared.shape[0]; ++y) {
        png_read_row(png, pixels + y * png_get_rowbytes(png, info), nullptr);
      }
    }
    png_read_end(png, nullptr);
  });
  return image;
}

void expect_png_can_hold(DType dtype, const Shape& shape) {
  const bool image = shape.rank() == 2 || (shape.rank() == 3 && shape[2] <= 4);
  if ((dtype != DType::u8 && dtype != DType::u16) || !image || volume(shape) == 0) {
    fail(ErrorCode::invalid_argument, "a PNG cannot hold ", describe(dtype, shape),
         "; it needs u8 or u16, as [height, width] or [height, width, 1 to 4 channels]");
  }
  image_shape(shape[0], shape[1], 1);
}

std::string encode_png(const AnyView& dense) {
  constexpr std::array<int, 4> colours = {PNG_COLOR_TYPE_GRAY, PNG_COLOR_TYPE_GRAY_ALPHA,
                                          PNG_COLOR_TYPE_RGB, PNG_COLOR_TYPE_RGB_ALPHA};
  const Shape shape = dense.shape();
  const std::int64_t channels = shape.rank() == 3 ? shape[2] : 1;
  const int size = size_of(dense.dtype());
  std::string bytes;
  PngCodec(false).call([&](png_structp png, png_infop info) {
    png_set_write_fn(png, &bytes, give_png_bytes, [](png_structp) {});
    png_set_IHDR(png, info, shape[1], shape[0], 8 * size, colours[channels - 1], PNG_INTERLACE_NONE,
                 PNG_COMPRESSION_TYPE_DEFAULT, PNG_FILTER_TYPE_DEFAULT);
    png_write_info(png, info);
    png_set_swap(png);
    for (std::int64_t y = 0; y < shape[0]; ++y) {
      png_write_row(png,
                    static_cast<png_const_bytep>(dense.data()) + y * shape[1] * channels * size);
    }
    png_write_end(png, nullptr);
  });
  return bytes;
}

}  // namespace mullion::detail
