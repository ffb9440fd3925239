#include "mullion/interop/tiff/page.h"

#include <algorithm>
#include <charconv>
#include <optional>
#include <string_view>

#include "mullion/core/detail/math.h"

namespace mullion::detail {
namespace {

template <class... Parts>
[[noreturn]] void refuse_tiff_form(const Parts&... parts) {
  fail(ErrorCode::unsupported, "it is a TIFF of ", parts..., ", which cannot be read");
}

TiffPixels read_tiff_pixels(const TiffHandle& tiff) {
  const int format = tiff.field<std::uint16_t>(TIFFTAG_SAMPLEFORMAT);
  const int photometric = tiff.field<std::uint16_t>(TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_MINISBLACK);
  return {.height = tiff.field<std::uint32_t>(TIFFTAG_IMAGELENGTH),
          .width = tiff.field<std::uint32_t>(TIFFTAG_IMAGEWIDTH),
          .samples = tiff.field<std::uint16_t>(TIFFTAG_SAMPLESPERPIXEL),
          .bits = tiff.field<std::uint16_t>(TIFFTAG_BITSPERSAMPLE),
          .sample_format = format == SAMPLEFORMAT_VOID ? SAMPLEFORMAT_UINT : format,
          .photometric = photometric == PHOTOMETRIC_YCBCR ? PHOTOMETRIC_RGB : photometric};
}

void expect_readable(const TiffHandle& tiff, const TiffPage& page) {
  const TiffPixels& pixels = page.pixels;
  if (std::min({pixels.height, pixels.width, page.chunk_height, page.chunk_width}) < 1) {
    refuse_damaged_tiff("a page or its tiles have no pixels");
  }
  if (!TIFFIsCODECConfigured(page.compression)) refuse_tiff_form("compression ", page.compression);
  if (tiff.field<std::uint32_t>(TIFFTAG_IMAGEDEPTH, 1) != 1) refuse_tiff_form("pages with a depth");
  if (pixels.photometric == PHOTOMETRIC_LOGL || pixels.photometric == PHOTOMETRIC_LOGLUV) {
    refuse_tiff_form("logarithmic luminance");
  }
  const DType dtype = sample_type(pixels);
  if (pixels.photometric == PHOTOMETRIC_PALETTE && dtype != DType::u8 && dtype != DType::u16) {
    refuse_tiff_form(dtype, " indices into a palette");
  }
  if (page.needs_rgba && (pixels.bits != 8 || dtype != DType::u8 || pixels.samples != 3)) {
    refuse_tiff_form("YCbCr in other than three bytes");
  }
}

// How many bytes a stored one can stand for at most, or 0 if there is no such bound.
std::int64_t best_ratio(int compression) {
  switch (compression) {
    case COMPRESSION_NONE:
      return 1;
    case COMPRESSION_PACKBITS:
      return 128;
    case COMPRESSION_DEFLATE:
    case COMPRESSION_ADOBE_DEFLATE:
      return 1032;
    case COMPRESSION_LZW:
      return 4096;
    case COMPRESSION_ZSTD:
      return 1 << 16;
    default:
      return 0;
  }
}

// ImageJ lists only the first page of a stack of over 4 GiB, and says in words how many follow.
std::int64_t pages_in_description(const TiffHandle& tiff) {
  const std::string_view words = tiff.field<const char*>(TIFFTAG_IMAGEDESCRIPTION, "");
  constexpr std::string_view key = "\nimages=";
  const std::size_t at = words.find(key);
  std::int64_t count = 1;
  if (words.starts_with("ImageJ=") && at != words.npos) {
    std::from_chars(words.data() + at + key.size(), words.data() + words.size(), count);
  }
  return count;
}

// 640 x 480, with 3 samples of 8 bits
std::string describe_pixels(const TiffPixels& pixels) {
  return text(pixels.width, " x ", pixels.height, ", with ", pixels.samples,
              pixels.samples == 1 ? " sample of " : " samples of ", pixels.bits, " bits");
}

}  // namespace

std::int64_t TiffPage::row_bytes() const {
  return ceil_div(checked_mul(chunk_width * samples_in_pixel(), pixels.bits), 8);
}

std::int64_t TiffPage::chunk_bytes() const { return checked_mul(chunk_height, row_bytes()); }

std::uint32_t TiffPage::chunk_at(int plane, std::int64_t y, std::int64_t x) const {
  const std::int64_t row = plane * ceil_div(pixels.height, chunk_height) + y / chunk_height;
  return static_cast<std::uint32_t>(row * ceil_div(pixels.width, chunk_width) + x / chunk_width);
}

TiffPage read_tiff_page(TiffHandle& tiff) {
  TiffPage page = {
      .pixels = read_tiff_pixels(tiff),
      .compression = tiff.field<std::uint16_t>(TIFFTAG_COMPRESSION),
      .planar = tiff.field<std::uint16_t>(TIFFTAG_PLANARCONFIG) == PLANARCONFIG_SEPARATE,
      .tiled = TIFFIsTiled(tiff.get()) != 0,
      .reversed_bits = tiff.field<std::uint16_t>(TIFFTAG_FILLORDER) == FILLORDER_LSB2MSB};
  if (page.pixels.samples == 1) page.planar = false;
  page.chunk_height = page.tiled
                          ? tiff.field<std::uint32_t>(TIFFTAG_TILELENGTH)
                          : std::min<std::int64_t>(tiff.field<std::uint32_t>(TIFFTAG_ROWSPERSTRIP),
                                                   page.pixels.height);
  page.chunk_width = page.tiled ? tiff.field<std::uint32_t>(TIFFTAG_TILEWIDTH) : page.pixels.width;
  if (tiff.field<std::uint16_t>(TIFFTAG_PHOTOMETRIC) == PHOTOMETRIC_YCBCR) {
    page.needs_rgba = page.compression != COMPRESSION_JPEG || page.planar;
    if (!page.needs_rgba) tiff.set(TIFFTAG_JPEGCOLORMODE, JPEGCOLORMODE_RGB);
    page.planar = false;
  }
  expect_readable(tiff, page);
  return page;
}

DType sample_type(const TiffPixels& pixels) {
  const int bits = pixels.bits;
  if (pixels.sample_format == SAMPLEFORMAT_UINT && bits >= 1 && bits <= 16) {
    return bits <= 8 ? DType::u8 : DType::u16;
  }
  const auto among = [&](int format, std::initializer_list<DType> types) -> std::optional<DType> {
    for (const DType dtype : types) {
      if (pixels.sample_format == format && 8 * size_of(dtype) == bits) return dtype;
    }
    return std::nullopt;
  };
  for (const auto found : {among(SAMPLEFORMAT_UINT, {DType::u32, DType::u64}),
                           among(SAMPLEFORMAT_INT, {DType::i8, DType::i16, DType::i32, DType::i64}),
                           among(SAMPLEFORMAT_IEEEFP, {DType::f16, DType::f32, DType::f64})}) {
    if (found) return *found;
  }
  refuse_tiff_form(pixels.sample_format > SAMPLEFORMAT_VOID ? "complex " : "", "samples of ", bits,
                   " bits");
}

std::int64_t check_chunks(TiffHandle& tiff, const TiffPage& page, std::int64_t file_size) {
  TIFF* file = tiff.get();
  const std::uint32_t count = page.tiled ? TIFFNumberOfTiles(file) : TIFFNumberOfStrips(file);
  const std::int64_t down = ceil_div(page.pixels.height, page.chunk_height);
  const std::int64_t last_rows = page.pixels.height - (down - 1) * page.chunk_height;
  const std::uint64_t full = page.tiled ? TIFFTileSize64(file) : TIFFStripSize64(file);
  const std::uint64_t last = page.tiled ? full : TIFFVStripSize64(file, last_rows);
  tiff.check(count > 0 && full > 0 && last > 0);
  const std::uint64_t ratio = best_ratio(page.compression);
  const auto size = static_cast<std::uint64_t>(file_size);
  std::uint64_t largest = 0;
  for (std::uint32_t chunk = 0; chunk < count; ++chunk) {
    const std::uint64_t start = TIFFGetStrileOffset(file, chunk);
    const std::uint64_t stored = TIFFGetStrileByteCount(file, chunk);
    const auto refuse = [&](const char* why) {
      refuse_damaged_tiff(text(page.tiled ? "tile " : "strip ", chunk, why));
    };
    // An old-style JPEG may keep its data elsewhere. libtiff gives 0 for what is not listed.
    if ((stored == 0 || start == 0) && page.compression != COMPRESSION_OJPEG) refuse(" is missing");
    if (start > size || stored > size - start) refuse(" lies past the end of the file");
    if (ratio > 0 && stored < (chunk % down == down - 1 ? last : full) / ratio) {
      refuse(" is too short for the size that it declares");
    }
    largest = std::max(largest, stored);
  }
  return static_cast<std::int64_t>(largest);
}

std::vector<std::uint64_t> find_tiff_pages(TiffHandle& tiff) {
  const TiffPixels first = read_tiff_pixels(tiff);
  const std::int64_t described = pages_in_description(tiff);
  if (described > 1 && TIFFLastDirectory(tiff.get())) {
    refuse_tiff_form(described, " pages of which ImageJ has listed only the first");
  }
  std::vector<std::uint64_t> pages = {TIFFCurrentDirOffset(tiff.get())};
  for (std::int64_t number = 2; !TIFFLastDirectory(tiff.get()); ++number) {
    tiff.check(TIFFReadDirectory(tiff.get()) == 1);
    const TiffPixels pixels = read_tiff_pixels(tiff);
    const auto kind = tiff.field<std::uint32_t>(TIFFTAG_SUBFILETYPE);
    if ((kind & FILETYPE_MASK) != 0) continue;
    if (pixels == first) {
      pages.push_back(TIFFCurrentDirOffset(tiff.get()));
    } else if ((kind & FILETYPE_REDUCEDIMAGE) == 0 &&
               (pixels.height >= first.height || pixels.width >= first.width)) {
      fail(ErrorCode::unsupported, "its pages make no volume: the first is ",
           describe_pixels(first), ", but page ", number, " is ", describe_pixels(pixels),
           describe_pixels(first) == describe_pixels(pixels) ? " of another kind" : "");
    }
  }
  return pages;
}

}  // namespace mullion::detail
