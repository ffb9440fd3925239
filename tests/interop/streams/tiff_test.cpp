// The files that are read here are written by libtiff itself, from known samples.
#include <tiffio.h>

#include <functional>

#include "tests/interop/folder.h"
#include "tests/interop/streams/boxes.h"
#include "tests/support/errors.h"

namespace mullion::test {
namespace {

using Bytes = std::vector<std::uint8_t>;

struct TiffForm {
  int compression = COMPRESSION_NONE;
  bool planar = false;
  int tile = 0;
  int strip = 5;  // Rows.
  int photometric = PHOTOMETRIC_MINISBLACK;
  int bits = 0;  // If they are not the type's, the tensor holds the packed rows.
  int width = 0;
  std::function<void(TIFF*)> more = {};
};

void describe_page(TIFF* tiff, const AnyView& image, const TiffForm& form) {
  const Shape shape = image.shape();
  TIFFSetField(tiff, TIFFTAG_IMAGELENGTH, static_cast<int>(shape[0]));
  TIFFSetField(tiff, TIFFTAG_IMAGEWIDTH, form.width > 0 ? form.width : static_cast<int>(shape[1]));
  TIFFSetField(tiff, TIFFTAG_SAMPLESPERPIXEL, static_cast<int>(shape[2]));
  TIFFSetField(tiff, TIFFTAG_BITSPERSAMPLE, form.bits > 0 ? form.bits : 8 * size_of(image.dtype()));
  TIFFSetField(tiff, TIFFTAG_SAMPLEFORMAT,
               is_float(image.dtype())     ? SAMPLEFORMAT_IEEEFP
               : image.dtype() < DType::u8 ? SAMPLEFORMAT_INT
                                           : SAMPLEFORMAT_UINT);
  TIFFSetField(tiff, TIFFTAG_PHOTOMETRIC, form.photometric);
  TIFFSetField(tiff, TIFFTAG_COMPRESSION, form.compression);
  TIFFSetField(tiff, TIFFTAG_PLANARCONFIG,
               form.planar ? PLANARCONFIG_SEPARATE : PLANARCONFIG_CONTIG);
  if (form.tile > 0) TIFFSetField(tiff, TIFFTAG_TILEWIDTH, form.tile);
  TIFFSetField(tiff, form.tile > 0 ? TIFFTAG_TILELENGTH : TIFFTAG_ROWSPERSTRIP,
               form.tile > 0 ? form.tile : form.strip);
  if (form.more) form.more(tiff);
}

// Adds a page of [height, width, samples]. The mode is libtiff's.
void write_page(const std::filesystem::path& path, const AnyView& image, const TiffForm& form,
                const char* mode = "w") {
  TIFF* tiff = TIFFOpen(path.c_str(), mode);
  describe_page(tiff, image, form);
  const Shape shape = image.shape();
  const Shape step = {form.tile > 0 ? form.tile : form.strip, form.tile > 0 ? form.tile : shape[1],
                      form.planar ? 1 : shape[2]};
  int number = 0;
  for (std::int64_t plane = 0; plane < shape[2]; plane += step[2]) {
    for (std::int64_t y = 0; y < shape[0]; y += step[0]) {
      for (std::int64_t x = 0; x < shape[1]; x += step[1]) {
        const AnyView part = image.crop(
            intersect(image.box(), {{y, y + step[0]}, {x, x + step[1]}, {plane, plane + step[2]}}));
        Tensor chunk(image.type(), form.tile > 0 ? step : part.shape());
        copy(chunk.view().tile({0, 0, 0}, part.shape()), part);
        const auto write = form.tile > 0 ? TIFFWriteEncodedTile : TIFFWriteEncodedStrip;
        EXPECT_GT(write(tiff, number++, chunk.view().mutable_data(),
                        volume(chunk.shape()) * size_of(image.dtype())),
                  0);
      }
    }
  }
  TIFFClose(tiff);
}

AnyView bytes_as(const Bytes& bytes, const Shape& shape) {
  return {bytes.data(), DType::u8, shape};
}

// A ramp in each channel, which JPEG keeps well.
Tensor gradient(const Shape& shape = {40, 50, 3}) {
  Tensor image(DType::u8, shape);
  detail::for_each_index(image.view().box(), [&](const Index& at) {
    image.view<std::uint8_t>().at(at) = at[0] + at[1] + 60 * at[2];
  });
  return image;
}

class Tiff : public testing::Test {
 protected:
  void expect_near(const Tensor& expected, int tolerance) const {
    const Tensor loaded = load_tensor(path, DType::u8, expected.shape());
    EXPECT_TRUE(holds(path, loaded.view()));
    EXPECT_LE(worst_difference(loaded, expected), tolerance);
  }

  Folder folder;
  std::filesystem::path path = folder / "a.tif";
};

TEST_F(Tiff, ReadsEveryLayoutTypeAndCompression) {
  const char* const modes[] = {"w", "wb", "w8", "w8b"};
  int count = 0;
  for (const DType dtype : {DType::u8, DType::u16, DType::i32, DType::f32, DType::f64}) {
    const Tensor image = noise(dtype, {37, 21, 3});
    for (const int compression :
         {COMPRESSION_NONE, COMPRESSION_LZW, COMPRESSION_ADOBE_DEFLATE, COMPRESSION_PACKBITS}) {
      for (const int layout : {0, 1, 2, 3}) {
        write_page(path, image.view(), {compression, layout % 2 == 1, layout / 2 * 16},
                   modes[count++ % 5 % 4]);
        EXPECT_TRUE(holds(path, image.view())) << dtype << compression << ' ' << layout;
      }
    }
  }
}

TEST_F(Tiff, ReadsBytesWhoseBitsAreReversed) {
  const Tensor image = noise(DType::u8, {9, 8, 1});
  const auto reversed = [](TIFF* tiff) {
    TIFFSetField(tiff, TIFFTAG_FILLORDER, FILLORDER_LSB2MSB);
  };
  write_page(path, image.view(), {.more = reversed});
  EXPECT_TRUE(holds(path, image.view()));
}

TEST_F(Tiff, AHugeStripIsDecodedByRows) {
  const Tensor image = noise(DType::f64, {600, 700, 2});  // Each plane is over 3 MiB.
  write_page(path, image.view(), {.planar = true, .strip = 500}, "wb");
  EXPECT_LT(FileSource(path).format().memory_bytes, 1 << 20);
  EXPECT_TRUE(holds(path, image.view()));
  for (const TiffForm& form :
       {TiffForm{.compression = COMPRESSION_LZW, .strip = 600},
        {.compression = COMPRESSION_PACKBITS, .planar = true, .strip = 500}}) {
    write_page(path, image.view(), form);
    FileSource source(path);
    EXPECT_TRUE(source.format().forwards);
    EXPECT_LT(source.format().memory_bytes, form.planar ? 10 << 20 : 5 << 20);
    EXPECT_TRUE(gives(source, image.view()));
  }
  // As a page of a volume, it must also go back.
  FileSource page(path, DType::f64, {1, 600, 700, 2});
  for (const std::int64_t y : {550, 20, 19, 19, 499}) {
    EXPECT_EQ(bytes_of(read_box(page, {{0, 1}, {y, y + 1}, {0, 700}, {0, 2}}).view()),
              bytes_of(image.view().row(y)));
  }
}

TEST_F(Tiff, ScalesShortSamplesAndInvertsWhereZeroIsWhite) {
  write_page(path, bytes_as({0b00011011, 0b01000000}, {1, 2, 1}), {.bits = 2, .width = 5});
  EXPECT_TRUE(holds(path, bytes_as({0, 85, 170, 255, 85}, {1, 5})));
  write_page(path, bytes_as({0b10100000, 0b01100000}, {2, 1, 1}),
             {.compression = COMPRESSION_CCITTFAX4,
              .photometric = PHOTOMETRIC_MINISWHITE,
              .bits = 1,
              .width = 3});
  EXPECT_TRUE(holds(path, bytes_as({0, 255, 0, 255, 0, 0}, {2, 3, 1})));
  write_page(path, bytes_as({10, 20}, {1, 1, 2}), {.photometric = PHOTOMETRIC_MINISWHITE});
  EXPECT_TRUE(holds(path, bytes_as({245, 20}, {1, 1, 2})));  // Alpha is not inverted.
}

TEST_F(Tiff, TwelveBitsAreKeptOrScaledAsAsked) {
  write_page(path, bytes_as({0x12, 0x3F, 0xFF}, {1, 3, 1}), {.bits = 12, .width = 2});
  const std::uint16_t samples[] = {0x123, 0xFFF};
  EXPECT_TRUE(holds(path, View<const std::uint16_t>(samples, {1, 2})));
  EXPECT_TRUE(holds(path, bytes_as({18, 255}, {1, 2})));
}

TEST_F(Tiff, APaletteGivesColoursOrIndices) {
  std::uint16_t red[] = {0x0100, 0x0200, 0x0300, 0xFFFF};
  std::uint16_t rest[] = {0x0500, 0x0600, 0x0700, 0x0800};
  const auto add_palette = [&](TIFF* tiff) {
    TIFFSetField(tiff, TIFFTAG_COLORMAP, red, rest, rest);
  };
  write_page(path, bytes_as({0b11010000}, {1, 1, 1}),
             {.photometric = PHOTOMETRIC_PALETTE, .bits = 2, .width = 2, .more = add_palette});
  EXPECT_TRUE(holds(path, bytes_as({255, 8, 8, 2, 6, 6}, {1, 2, 3})));
  EXPECT_TRUE(holds(path, bytes_as({3, 1}, {1, 2})));
}

TEST_F(Tiff, APaletteHasSixteenBitsIfAnyOfItsChannelsNeedsThem) {
  std::uint16_t dark[] = {0, 0x0040};
  for (const int bright : {0x80, 0x8000}) {
    std::uint16_t blue[] = {0, static_cast<std::uint16_t>(bright)};
    const auto add_palette = [&](TIFF* tiff) {
      TIFFSetField(tiff, TIFFTAG_COLORMAP, dark, dark, blue);
    };
    write_page(path, bytes_as({0b10000000}, {1, 1, 1}),
               {.photometric = PHOTOMETRIC_PALETTE, .bits = 1, .width = 1, .more = add_palette});
    const std::uint8_t rest = bright > 255 ? 0 : 0x40;
    EXPECT_TRUE(holds(path, bytes_as({rest, rest, 0x80}, {1, 1, 3}))) << bright;
  }
}

TEST_F(Tiff, YCbCrBecomesRgb) {
  const auto from_rgb = [](TIFF* tiff) {
    TIFFSetField(tiff, TIFFTAG_JPEGCOLORMODE, JPEGCOLORMODE_RGB);
  };
  for (const int tile : {0, 16}) {
    write_page(path, gradient({32, 48, 3}).view(),
               {COMPRESSION_JPEG, false, tile, 16, PHOTOMETRIC_YCBCR, 0, 0, from_rgb});
    expect_near(gradient({32, 48, 3}), 4);
  }
  const auto full = [](TIFF* tiff) { TIFFSetField(tiff, TIFFTAG_YCBCRSUBSAMPLING, 1, 1); };
  write_page(path, bytes_as({100, 128, 128, 100, 128, 178}, {2, 1, 3}),
             {.photometric = PHOTOMETRIC_YCBCR, .more = full});
  // Red gains 1.402 times 50, and green loses 0.714 times 50.
  expect_near(Tensor::copy_of(bytes_as({100, 100, 100, 170, 64, 100}, {2, 1, 3})), 1);
}

TEST_F(Tiff, PagesAreAVolumeWithoutTheirSmallerVersions) {
  const Tensor pages = noise(DType::u16, {3, 20, 18});
  const auto page = [&](std::int64_t k) {
    return AnyView(pages.view().row(k).data(), DType::u16, {20, 18, 1});
  };
  write_page(path, page(0), {});
  write_page(path, noise(DType::u8, {5, 4, 3}).view(), {}, "a");
  EXPECT_EQ(load_tensor(path).shape(), (Shape{20, 18, 1}));
  EXPECT_TRUE(holds(path, pages.view().row(0)));
  write_page(path, page(1), {.compression = COMPRESSION_LZW, .tile = 16}, "a");
  write_page(path, page(2), {.strip = 20}, "a");
  EXPECT_EQ(load_tensor(path).shape(), (Shape{3, 20, 18, 1}));
  EXPECT_TRUE(holds(path, pages.view()));
  write_page(path, noise(DType::u8, {20, 19, 1}).view(), {}, "a");
  EXPECT_TRUE(
      throws(ErrorCode::unsupported, {"18 x 20", "page 5 is 19 x 20"}, [&] { load_tensor(path); }));
}

TEST_F(Tiff, UprightAppliesItsOrientation) {
  const auto on_its_side = [](TIFF* tiff) {
    TIFFSetField(tiff, TIFFTAG_ORIENTATION, ORIENTATION_RIGHTTOP);
  };
  write_page(path, bytes_as({1, 2, 3, 4, 5, 6}, {2, 3, 1}), {.more = on_its_side});
  EXPECT_TRUE(holds(path, bytes_as({4, 1, 5, 2, 6, 3}, {3, 2}), {.upright = true}));
  EXPECT_TRUE(holds(path, bytes_as({4, 1, 5, 2, 6, 3}, {1, 3, 2}), {.upright = true}));
}

TEST_F(Tiff, WhatIsWrittenIsRead) {
  const Shape shapes[] = {{35, 40},    {35, 40, 2}, {35, 40, 3},
                          {7, 18, 20}, {1, 18, 20}, {2, 18, 20, 6}};
  const DType types[] = {DType::u8,  DType::i16, DType::f32, DType::u64,
                         DType::f16, DType::f64, DType::i8};
  int count = 0;
  for (const Shape& shape : shapes) {
    for (const Compression compression : {Compression::none, Compression::lzw, Compression::deflate,
                                          Compression::zstd, Compression::packbits}) {
      if (compression == Compression::zstd && !TIFFIsCODECConfigured(COMPRESSION_ZSTD)) continue;
      const Tensor tensor = noise(types[count % 7], shape);
      save_in_boxes(path, tensor.view(), {.compression = compression, .tile = count++ % 2 * 16});
      EXPECT_TRUE(holds(path, tensor.view())) << tensor.type() << shape;
    }
  }
  for (const int tile : {0, 32}) {
    save_in_boxes(path, gradient().view(), {95, Compression::jpeg, tile});
    expect_near(gradient(), 3);
  }
}

TEST_F(Tiff, WritingLeavesTheCallersPixelsAlone) {
  for (const DType dtype : {DType::u16, DType::f32}) {
    const Tensor image = noise(dtype, {300, 400});  // Several strips.
    FileSink sink(path, dtype, image.shape(), {.compression = Compression::deflate});
    sink.write(image.view());
    sink.commit();
    EXPECT_TRUE(bytes_of(image.view()) == bytes_of(noise(dtype, image.shape()).view()));
    EXPECT_TRUE(holds(path, image.view()));
  }
}

TEST_F(Tiff, RefusesWhatItCannotWrite) {
  const auto refused = [&](DType dtype, const Shape& shape, const FileSinkOptions& options,
                           const char* words) {
    return throws(ErrorCode::invalid_argument, {words},
                  [&] { const FileSink sink(path, dtype, shape, options); });
  };
  EXPECT_TRUE(refused(DType::boolean, {2, 2}, {}, "bool[2, 2]"));
  EXPECT_TRUE(refused(DType::u8, {9}, {}, "u8[9]"));
  EXPECT_TRUE(refused(DType::u8, {0, 9}, {}, "u8[0, 9]"));
  EXPECT_TRUE(refused(DType::u8, {9, 9}, {.tile = 20}, "multiple of 16"));
  EXPECT_TRUE(refused(DType::f32, {9, 9}, {.compression = Compression::jpeg}, "JPEG"));
}

TEST_F(Tiff, NoTruncationGivesMadeUpPixels) {
  const Tensor image = noise(DType::u8, {7, 6, 1});
  write_page(path, image.view(), {.compression = COMPRESSION_LZW});
  const std::string file = content_of(path);
  for (std::size_t size = 0; size < file.size(); ++size) {
    try {
      // The last bytes may be only the link to a next page.
      EXPECT_EQ(bytes_of(parse_tensor(file.substr(0, size)).view()), bytes_of(image.view()))
          << size;
    } catch (const Error& error) {
      EXPECT_EQ(error.code(), ErrorCode::bad_file) << size;
    }
  }
}

TEST_F(Tiff, AStripThatEndsEarlyIsRefused) {
  for (const int compression : {COMPRESSION_LZW, COMPRESSION_ADOBE_DEFLATE, COMPRESSION_JPEG,
                                COMPRESSION_PACKBITS, COMPRESSION_CCITTFAX4}) {
    const bool fax = compression == COMPRESSION_CCITTFAX4;
    write_page(
        path, noise(DType::u8, {32, 32, 1}).view(),
        {.compression = compression, .strip = 32, .bits = fax ? 1 : 8, .width = fax ? 256 : 32});
    // The tag of the strip's length, which is one long integer, loses 256.
    std::string file = content_of(path);
    --file[file.rfind(std::string_view("\x17\1\4\0\1\0\0\0", 8)) + 9];
    EXPECT_TRUE(throws(ErrorCode::bad_file, {"damaged"}, [&] { parse_tensor(file); }))
        << compression;
  }
}

TEST_F(Tiff, AStripWithoutAnOffsetIsMissingAndNotReadFromTheHeader) {
  write_page(path, noise(DType::u8, {4, 8, 1}).view(), {.strip = 4});
  std::string file = content_of(path);
  file.replace(file.rfind(std::string_view("\x11\1\4\0\1\0\0\0", 8)) + 8, 4, 4, '\0');
  EXPECT_TRUE(throws(ErrorCode::bad_file, {"strip 0 is missing"}, [&] { parse_tensor(file); }));
}

TEST_F(Tiff, ASmallFileCannotDeclareAHugeImage) {
  write_page(path, noise(DType::u8, {1, 300, 1}).view(), {.compression = COMPRESSION_LZW});
  using namespace std::string_view_literals;
  folder.write("a.tif", replaced(content_of(path), "\0\1\3\0\1\0\0\0\x2C\1\0\0"sv,
                                 "\0\1\4\0\1\0\0\0\0\0\0\x40"sv));
  EXPECT_TRUE(throws(ErrorCode::limit, {"1073741824 x 1"}, [&] { load_tensor(path); }));
  EXPECT_TRUE(throws(ErrorCode::bad_file, {"too short"}, [&] { const FileSource source(path); }));
}

}  // namespace
}  // namespace mullion::test
