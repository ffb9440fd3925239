// The images are encoded here, by the libraries themselves, from known samples.
#include <gtest/gtest.h>
#include <png.h>
#include <turbojpeg.h>

#include "mullion/interop/tensor_file.h"
#include "tests/interop/elements.h"
#include "tests/interop/folder.h"
#include "tests/support/errors.h"
#include "tests/support/run.h"

namespace mullion::test {
namespace {

using Samples = std::vector<std::uint8_t>;

struct PngForm {
  int colour = PNG_COLOR_TYPE_GRAY;
  int depth = 8;
  int interlace = PNG_INTERLACE_NONE;
  std::vector<png_color> palette = {};
  Samples alphas = {};
};

// `rows` are packed as the format stores them. Without any, the file ends where they would start.
std::string png_file(int height, int width, Samples rows, const PngForm& form) {
  std::string bytes;
  png_structp png = png_create_write_struct(PNG_LIBPNG_VER_STRING, nullptr, nullptr, nullptr);
  png_infop info = png_create_info_struct(png);
  const auto append = [](png_structp from, png_bytep data, std::size_t size) {
    static_cast<std::string*>(png_get_io_ptr(from))->append(data, data + size);
  };
  png_set_write_fn(png, &bytes, append, [](png_structp) {});
  png_set_IHDR(png, info, width, height, form.depth, form.colour, form.interlace, 0, 0);
  if (!form.palette.empty()) png_set_PLTE(png, info, form.palette.data(), form.palette.size());
  if (!form.alphas.empty())
    png_set_tRNS(png, info, form.alphas.data(), form.alphas.size(), nullptr);
  png_write_info(png, info);
  if (rows.empty()) {
    bytes.append("\0\0\0\1IDAT", 8);
  } else {
    std::vector<png_bytep> starts(height);
    for (int y = 0; y < height; ++y) starts[y] = &rows[y * rows.size() / height];
    png_write_image(png, starts.data());
    png_write_end(png, nullptr);
  }
  png_destroy_write_struct(&png, &info);
  return bytes;
}

// 16 rows of 24 pixels, all the same.
std::string jpeg_file(const Samples& pixel, int format, int subsampling, int flags = 0) {
  Samples pixels;
  for (int i = 0; i < 16 * 24; ++i) pixels.insert(pixels.end(), pixel.begin(), pixel.end());
  tjhandle handle = tjInitCompress();
  unsigned char* data = nullptr;
  unsigned long size = 0;
  tjCompress2(handle, pixels.data(), 24, 0, 16, format, &data, &size, subsampling, 100, flags);
  std::string bytes(data, data + size);
  tjFree(data);
  tjDestroy(handle);
  return bytes;
}

void expect_image(const std::string& file, const Shape& shape, const Samples& samples) {
  const Tensor image = parse_tensor(file);
  EXPECT_EQ(image.shape(), shape);
  EXPECT_EQ(elements_of<std::uint8_t>(image), samples);
}

void expect_colour(const std::string& file, const Samples& colour) {
  const Tensor image = parse_tensor(file);
  ASSERT_EQ(image.shape(), (Shape{16, 24, std::ssize(colour)}));
  const Samples samples = elements_of<std::uint8_t>(image);
  for (std::size_t i = 0; i < samples.size(); ++i)
    ASSERT_NEAR(samples[i], colour[i % colour.size()], 2);
}

TEST(Png, KeepsItsChannelsInterlacedOrNot) {
  std::int64_t channels = 0;
  for (const int colour :
       {PNG_COLOR_TYPE_GRAY, PNG_COLOR_TYPE_GA, PNG_COLOR_TYPE_RGB, PNG_COLOR_TYPE_RGBA}) {
    const Shape shape = {9, 7, ++channels};
    const Samples samples = ramp<std::uint8_t>(shape);
    for (const int interlace : {PNG_INTERLACE_NONE, PNG_INTERLACE_ADAM7}) {
      expect_image(png_file(9, 7, samples, {colour, 8, interlace}), shape, samples);
    }
  }
}

TEST(Png, ExpandsPalettesAndShortSamples) {
  expect_image(png_file(1, 4, {0b00011011}, {.depth = 2}), {1, 4, 1}, {0, 85, 170, 255});
  PngForm form = {.colour = PNG_COLOR_TYPE_PALETTE, .depth = 4, .palette = {{1, 2, 3}, {4, 5, 6}}};
  expect_image(png_file(1, 2, {0x10}, form), {1, 2, 3}, {4, 5, 6, 1, 2, 3});
  form.alphas = {9};
  expect_image(png_file(1, 2, {0x10}, form), {1, 2, 4}, {4, 5, 6, 255, 1, 2, 3, 9});
}

TEST(Png, SixteenBitsAreKeptOrScaledAsAsked) {
  const Folder folder;
  const auto path = folder.write("a.png", png_file(1, 2, {0x12, 0x34, 0xFF, 0xFF}, {.depth = 16}));
  EXPECT_EQ(elements_of<std::uint16_t>(load_tensor(path)),
            (std::vector<std::uint16_t>{0x1234, 0xFFFF}));
  const Tensor scaled = load_tensor(path, DType::u8, {1, 2});
  EXPECT_EQ(scaled.shape(), (Shape{1, 2}));
  EXPECT_EQ(elements_of<std::uint8_t>(scaled), (Samples{0x1234 / 257, 255}));
}

TEST(Png, WhatIsSavedLoads) {
  const Folder folder;
  for (const std::int64_t channels : {1, 2, 3, 4}) {
    const Shape shape = {20, 15, channels};
    const std::vector<std::uint16_t> samples = ramp<std::uint16_t>(shape);
    save_tensor(folder / "a.PNG", View<const std::uint16_t>(samples.data(), shape));
    EXPECT_EQ(elements_of<std::uint16_t>(load_tensor(folder / "a.PNG", DType::u16, shape)),
              samples);
  }
  EXPECT_TRUE(throws(ErrorCode::invalid_argument, {"PNG", "f32[2, 2]"}, [&] {
    save_tensor(folder / "b.png", Tensor(DType::f32, {2, 2}).view());
  }));
  EXPECT_EQ(files_in(folder.path()), Names{"a.PNG"});
}

TEST(Jpeg, ReadsGreyColourProgressiveAndInks) {
  expect_colour(jpeg_file({77}, TJPF_GRAY, TJSAMP_GRAY), {77});
  const Samples orange = {240, 120, 30};
  expect_colour(jpeg_file(orange, TJPF_RGB, TJSAMP_444), orange);
  expect_colour(jpeg_file(orange, TJPF_RGB, TJSAMP_420, TJFLAG_PROGRESSIVE), orange);
  expect_colour(jpeg_file({240, 120, 30, 255}, TJPF_CMYK, TJSAMP_444), orange);
}

TEST(Jpeg, IgnoresStrayBytesThatLoseNothing) {
  const std::string file = jpeg_file({77}, TJPF_GRAY, TJSAMP_GRAY);
  expect_colour(file + "a trailer", {77});
  expect_colour(replaced(file, "\xFF\xDB", "xyz\xFF\xDB"), {77});
}

TEST(Images, NoTruncationGivesMadeUpPixels) {
  for (const std::string& file :
       {png_file(4, 4, ramp<std::uint8_t>({16}), {}), jpeg_file({9, 99, 199}, TJPF_RGB, TJSAMP_420),
        jpeg_file({9, 99, 199}, TJPF_RGB, TJSAMP_420, TJFLAG_PROGRESSIVE)}) {
    for (std::size_t size = 0; size + 2 < file.size(); ++size) {
      EXPECT_TRUE(throws(ErrorCode::bad_file, {}, [&] { parse_tensor(file.substr(0, size)); }))
          << size;
    }
  }
}

TEST(Images, ASmallFileCannotDeclareAHugeImage) {
  EXPECT_TRUE(throws(ErrorCode::limit, {"100000 x 100000"},
                     [] { parse_tensor(png_file(100'000, 100'000, {}, {})); }));
  EXPECT_TRUE(throws(ErrorCode::bad_file, {"too short"},
                     [] { parse_tensor(png_file(16'000, 16'000, {}, {})); }));
  std::string jpeg = jpeg_file({77}, TJPF_GRAY, TJSAMP_GRAY);
  jpeg.replace(jpeg.find("\xFF\xC0") + 5, 4, "\xEA\x60\xEA\x60");
  EXPECT_TRUE(throws(ErrorCode::limit, {"60000 x 60000"}, [&] { parse_tensor(jpeg); }));
}

}  // namespace
}  // namespace mullion::test
