// The images are encoded here, by the libraries themselves, from known samples.
#include <gtest/gtest.h>
#include <png.h>

// It needs FILE, from the headers above.
#include <jpeglib.h>

#include "mullion/interop/tensor_file.h"
#include "tests/interop/elements.h"
#include "tests/interop/folder.h"
#include "tests/interop/streams/boxes.h"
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
  std::string exif = {};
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
    if (!form.exif.empty()) {
      png_write_chunk(png, reinterpret_cast<png_const_bytep>("eXIf"),
                      reinterpret_cast<png_const_bytep>(form.exif.data()), form.exif.size());
    }
    png_write_end(png, nullptr);
  }
  png_destroy_write_struct(&png, &info);
  return bytes;
}

struct JpegForm {
  int chroma_step = 2;
  bool progressive = false;
  bool scan_per_channel = false;
  int restart_rows = 0;
};

// 16 rows of 24 pixels, all the same: grey, RGB or CMYK.
std::string jpeg_file(const Samples& pixel, const JpegForm& form = {}) {
  Samples row;
  for (int x = 0; x < 24; ++x) row.insert(row.end(), pixel.begin(), pixel.end());
  jpeg_error_mgr errors = {};
  jpeg_compress_struct jpeg = {.err = jpeg_std_error(&errors)};
  jpeg_create_compress(&jpeg);
  Samples buffer(1 << 16);
  unsigned char* data = buffer.data();
  unsigned long size = buffer.size();
  jpeg_mem_dest(&jpeg, &data, &size);
  jpeg.image_width = 24;
  jpeg.image_height = 16;
  jpeg.input_components = static_cast<int>(pixel.size());
  jpeg.in_color_space = pixel.size() == 1 ? JCS_GRAYSCALE : pixel.size() == 3 ? JCS_RGB : JCS_CMYK;
  jpeg_set_defaults(&jpeg);
  if (pixel.size() == 4) jpeg_set_colorspace(&jpeg, JCS_YCCK);
  jpeg_set_quality(&jpeg, 100, TRUE);
  jpeg.comp_info[0].h_samp_factor = jpeg.comp_info[0].v_samp_factor = form.chroma_step;
  jpeg.restart_in_rows = form.restart_rows;
  if (form.progressive) jpeg_simple_progression(&jpeg);
  const jpeg_scan_info scans[] = {{1, {0}, 0, 63}, {1, {1}, 0, 63}, {1, {2}, 0, 63}};
  if (form.scan_per_channel) {
    jpeg.scan_info = scans;
    jpeg.num_scans = 3;
  }
  jpeg_start_compress(&jpeg, TRUE);
  JSAMPROW rows = row.data();
  for (int y = 0; y < 16; ++y) jpeg_write_scanlines(&jpeg, &rows, 1);
  jpeg_finish_compress(&jpeg);
  jpeg_destroy_compress(&jpeg);
  return {data, data + size};
}

// With another tag before the orientation.
std::string exif_with(int orientation, bool big_endian) {
  const auto number = [&](int value, int size) {
    std::string bytes(size, '\0');
    for (int k = 0; k < 2; ++k)
      bytes[big_endian ? size - 1 - k : k] = static_cast<char>(value >> 8 * k);
    return bytes;
  };
  const auto entry = [&](int tag, int value) {
    return number(tag, 2) + number(3, 2) + number(1, 4) + number(value, 2) + number(0, 2);
  };
  return (big_endian ? "MM" : "II") + number(42, 2) + number(8, 4) + number(2, 2) +
         entry(0x100, 7) + entry(0x112, orientation) + number(0, 4);
}

std::string with_exif(std::string jpeg, const std::string& exif) {
  const std::string segment = std::string("Exif\0\0", 6) + exif;
  return jpeg.insert(
      2, std::string{'\xFF', '\xE1', 0, static_cast<char>(segment.size() + 2)} + segment);
}

void expect_image(const std::string& file, const Shape& shape, const Samples& samples) {
  const Tensor image = parse_tensor(file);
  EXPECT_EQ(image.shape(), shape);
  EXPECT_EQ(elements_of<std::uint8_t>(image), samples);
  EXPECT_TRUE(holds(Folder().write("a", file), image.view()));
}

void expect_colour(const std::string& file, const Samples& colour) {
  const Tensor image = parse_tensor(file);
  ASSERT_EQ(image.shape(), (Shape{16, 24, std::ssize(colour)}));
  EXPECT_TRUE(holds(Folder().write("a", file), image.view()));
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
  expect_colour(jpeg_file({77}), {77});
  const Samples orange = {240, 120, 30};
  expect_colour(jpeg_file(orange, {.chroma_step = 1}), orange);
  expect_colour(jpeg_file(orange, {.progressive = true}), orange);
  expect_colour(jpeg_file({240, 120, 30, 255}), orange);
}

TEST(Jpeg, IgnoresStrayBytesThatLoseNothing) {
  const std::string file = jpeg_file({77});
  expect_colour(file + "a trailer", {77});
  expect_colour(replaced(file, "\xFF\xDB", "xyz\xFF\xDB"), {77});
}

TEST(Images, NoTruncationGivesMadeUpPixels) {
  for (const std::string& file :
       {png_file(4, 4, ramp<std::uint8_t>({16}), {}), jpeg_file({9, 99, 199}),
        jpeg_file({9, 99, 199}, {.progressive = true})}) {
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
  std::string jpeg = jpeg_file({77});
  jpeg.replace(jpeg.find("\xFF\xC0") + 5, 4, "\xEA\x60\xEA\x60");
  EXPECT_TRUE(throws(ErrorCode::limit, {"60000 x 60000"}, [&] { parse_tensor(jpeg); }));
}

TEST(Images, ASourceCountsWhatItMustHoldWhole) {
  const Folder folder;
  const auto memory = [&](const std::string& file) {
    return FileSource(folder.write("a", file)).format().memory_bytes;
  };
  const Samples samples(900 * 700);
  EXPECT_EQ(memory(png_file(900, 700, samples, {.interlace = PNG_INTERLACE_ADAM7})),
            memory(png_file(900, 700, samples, {})) + 900 * 700);
  // Two bytes for each coefficient.
  EXPECT_EQ(memory(jpeg_file({9, 9, 9}, {.chroma_step = 1, .progressive = true})),
            memory(jpeg_file({9, 9, 9}, {.chroma_step = 1})) + 16 * 24 * 3 * 2);
}

TEST(Png, APaletteGivesItsIndicesWhereOneSampleIsExpected) {
  const Folder folder;
  for (const int depth : {2, 8}) {
    const PngForm form = {.colour = PNG_COLOR_TYPE_PALETTE,
                          .depth = depth,
                          .palette = {{9, 9, 9}, {8, 0, 0}, {0, 7, 0}},
                          .alphas = {0}};
    const auto path = folder.write(
        "a.png", png_file(1, 3, depth == 2 ? Samples{0b10000100} : Samples{2, 0, 1}, form));
    EXPECT_EQ(elements_of<std::uint8_t>(load_tensor(path, DType::u8, {1, 3})), (Samples{2, 0, 1}));
    EXPECT_EQ(elements_of<std::uint8_t>(load_tensor(path, DType::u8, {1, 3, 1})),
              (Samples{2, 0, 1}));
    EXPECT_EQ(elements_of<std::uint8_t>(load_tensor(path, DType::u8, {1, 3, 4}))[1], 7);
  }
}

TEST(Jpeg, ReadsAWholeFileAtWhichTheLibraryOnlyWarns) {
  const Samples orange = {240, 120, 30};
  const std::string file = jpeg_file(orange);
  std::string odd = file;
  odd.replace(odd.find("\xFF\xDA") + 11, 3, 3, '\0');  // The end of the scan's header.
  expect_colour(odd, orange);
  odd[odd.find("JFIF") + 5] = 2;  // The major revision.
  expect_colour(odd, orange);
  expect_colour(file.substr(0, file.size() - 2), orange);  // No end marker.
  std::string inks = jpeg_file({240, 120, 30, 255});
  inks[inks.find("Adobe") + 11] = 7;  // The transform.
  expect_colour(inks, orange);
}

TEST(Jpeg, AHarmlessWarningDoesNotHideALoss) {
  for (const JpegForm& form :
       {JpegForm{}, {.progressive = true}, {.chroma_step = 1, .restart_rows = 1}}) {
    const std::string file = replaced(jpeg_file({9, 99, 199}, form), "\xFF\xDA", "xy\xFF\xDA");
    expect_colour(file, {9, 99, 199});
    for (const char* end : {"", "\xFF\xD9"}) {
      EXPECT_TRUE(throws(ErrorCode::bad_file, {"truncated"},
                         [&] { parse_tensor(file.substr(0, file.size() - 3) + end); }));
    }
  }
  const std::string file = jpeg_file({9, 99, 199}, {.scan_per_channel = true});
  expect_colour(file, {9, 99, 199});
  EXPECT_TRUE(throws(ErrorCode::bad_file, {"no scan"},
                     [&] { parse_tensor(file.substr(0, file.rfind("\xFF\xDA")) + "\xFF\xD9"); }));
}

TEST(Images, UprightAppliesEachOrientation) {
  // Exif says where the stored first row and first column belong. 6 is right and top, for example.
  const Samples upright[] = {{1, 2, 3, 4, 5, 6}, {3, 2, 1, 6, 5, 4}, {6, 5, 4, 3, 2, 1},
                             {4, 5, 6, 1, 2, 3}, {1, 4, 2, 5, 3, 6}, {4, 1, 5, 2, 6, 3},
                             {6, 3, 5, 2, 4, 1}, {3, 6, 2, 5, 1, 4}};
  for (int orientation = 1; orientation <= 8; ++orientation) {
    const std::string exif = exif_with(orientation, orientation % 2 == 0);
    const std::string png = png_file(2, 3, upright[0], {.exif = exif});
    expect_image(png, {2, 3, 1}, upright[0]);
    const Tensor turned = parse_tensor(png, {.upright = true});
    EXPECT_EQ(turned.shape(), (orientation < 5 ? Shape{2, 3, 1} : Shape{3, 2, 1}));
    EXPECT_EQ(elements_of<std::uint8_t>(turned), upright[orientation - 1]) << orientation;
    EXPECT_TRUE(holds(Folder().write("a", png), turned.view(), {.upright = true})) << orientation;
    EXPECT_EQ(parse_tensor(with_exif(jpeg_file({1, 2, 3}), exif), {.upright = true}).shape(),
              (orientation < 5 ? Shape{16, 24, 3} : Shape{24, 16, 3}));
  }
}

TEST(Images, DamagedExifLeavesAnImageAsStored) {
  const std::string exif = exif_with(6, true);
  for (std::size_t size = 0; size < 32; ++size) {
    EXPECT_EQ(parse_tensor(with_exif(jpeg_file({7}), exif.substr(0, size)), {true}).shape()[0], 16);
  }
  EXPECT_EQ(parse_tensor(with_exif(jpeg_file({7}), exif_with(9, true)), {true}).shape()[0], 16);
}

TEST(Images, AMismatchThatTheOrientationExplainsSaysSo) {
  const Folder folder;
  const auto path = folder.write("a.jpg", with_exif(jpeg_file({7}), exif_with(6, false)));
  EXPECT_EQ(load_tensor(path, DType::u8, {24, 16}, {.upright = true}).shape(), (Shape{24, 16}));
  EXPECT_TRUE(throws(ErrorCode::bad_file, {"orientation is 6", "turned upright"}, [&] {
    load_tensor(path, DType::u8, {24, 16});
  }));
  EXPECT_TRUE(throws(ErrorCode::bad_file, {"orientation is 6", "as it is stored"}, [&] {
    load_tensor(path, DType::u8, {16, 24}, {.upright = true});
  }));
}

}  // namespace
}  // namespace mullion::test
