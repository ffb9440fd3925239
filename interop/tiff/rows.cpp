#include "mullion/interop/tiff/rows.h"

#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <optional>
#include <utility>
#include <vector>

#include "mullion/core/detail/math.h"
#include "mullion/core/detail/memory.h"
#include "mullion/interop/io/array_file.h"

namespace mullion::detail {
namespace {

constexpr std::int64_t largest_whole_strip = std::int64_t{1} << 20;
// A mapping is let go after this many decoded bytes. They may lie across two huge pages of the
// file, which a fault maps whole.
constexpr std::int64_t release_bytes = std::int64_t{256} << 10;
constexpr std::int64_t mapped_window_bytes = std::int64_t{4} << 20;

class ChunkRows final : public TiffRows {
 public:
  ChunkRows(TiffHandle& tiff, const TiffPage& page, int plane)
      : tiff_(tiff), page_(page), plane_(plane), buffer_(allocate(page.chunk_bytes())) {}

  const std::byte* row(std::int64_t y, std::int64_t left) override {
    if (left != left_ || y < rows_.lo || y >= rows_.hi) {
      const std::int64_t top = round_down(y, page_.chunk_height);
      rows_ = {top, std::min(top + page_.chunk_height, page_.pixels.height)};
      left_ = left;
      page_.needs_rgba ? decode_rgba() : decode();
    }
    return static_cast<const std::byte*>(buffer_.get()) + (y - rows_.lo) * row_bytes_;
  }

 private:
  void decode() {
    row_bytes_ = page_.row_bytes();
    const std::int64_t size = (page_.tiled ? page_.chunk_height : rows_.extent()) * row_bytes_;
    const auto read = page_.tiled ? TIFFReadEncodedTile : TIFFReadEncodedStrip;
    const std::uint32_t chunk = page_.chunk_at(plane_, rows_.lo, left_);
    tiff_.check_pixels(read(tiff_.get(), chunk, buffer_.get(), size) == size);
  }

  void decode_rgba() {
    const std::int64_t width = std::min(page_.chunk_width, page_.pixels.width - left_);
    row_bytes_ = 4 * width;
    std::array<char, 1024> why = {};
    TIFFRGBAImage image = {};
    if (!TIFFRGBAImageBegin(&image, tiff_.get(), 1, why.data())) refuse_damaged_tiff(why.data());
    image.req_orientation = image.orientation;
    image.row_offset = static_cast<int>(rows_.lo);
    image.col_offset = static_cast<int>(left_);
    const int done =
        TIFFRGBAImageGet(&image, static_cast<std::uint32_t*>(buffer_.get()), width, rows_.extent());
    TIFFRGBAImageEnd(&image);
    tiff_.check_pixels(done != 0);
  }

  TiffHandle& tiff_;
  TiffPage page_;
  int plane_;
  std::shared_ptr<void> buffer_;
  Interval rows_;  // Of the chunk in the buffer.
  std::int64_t left_ = 0;
  std::int64_t row_bytes_ = 0;
};

// A large strip that is not compressed needs no decoder.
class StoredRows final : public TiffRows {
 public:
  StoredRows(const InputFile& file, TiffHandle& tiff, const TiffPage& page, int plane)
      : file_(file), tiff_(tiff), page_(page), plane_(plane), buffer_(page.row_bytes()) {}

  const std::byte* row(std::int64_t y, std::int64_t /*left*/) override {
    if (y == std::exchange(held_, y)) return buffer_.data();
    const std::int64_t size = std::ssize(buffer_);
    const auto start = TIFFGetStrileOffset(tiff_.get(), page_.chunk_at(plane_, y, 0));
    file_.read(static_cast<std::int64_t>(start) + y % page_.chunk_height * size, buffer_.data(),
               size);
    if (TIFFIsByteSwapped(tiff_.get()) && page_.pixels.bits % 8 == 0) {
      const DType dtype = sample_type(page_.pixels);
      swap_bytes(AnyView(buffer_.data(), dtype, {size / size_of(dtype)}));
    }
    return buffer_.data();
  }

 private:
  const InputFile& file_;
  TiffHandle& tiff_;
  TiffPage page_;
  int plane_;
  std::vector<std::byte> buffer_;
  std::int64_t held_ = -1;
};

// libtiff would read all of a stored strip into memory before it decodes a row. So it is given a
// mapping of the file instead, whose pages are let go as it moves on. Each plane has a decoder, and
// so a handle, of its own.
class StripRows final : public TiffRows {
 public:
  StripRows(const InputFile& file, std::uint64_t directory, int plane)
      : file_size_(file.size()), mapping_(file.map()), tiff_(file, mapping_.get()), plane_(plane) {
    tiff_.check(TIFFSetSubDirectory(tiff_.get(), directory) == 1);
    page_ = read_tiff_page(tiff_);
    const auto size = static_cast<std::int64_t>(TIFFScanlineSize64(tiff_.get()));
    tiff_.check(size == page_.row_bytes());
    buffer_ = allocate(size);
  }

  const std::byte* row(std::int64_t y, std::int64_t /*left*/) override {
    const std::int64_t top = round_down(y, page_.chunk_height);
    if (y + 1 < next_ || next_ < top) next_ = top;
    for (; next_ <= y; ++next_) {
      tiff_.check_pixels(TIFFReadScanline(tiff_.get(), buffer_.get(), next_, plane_) == 1);
      if (mapping_ && (since_release_ += page_.row_bytes()) >= release_bytes) {
        ::madvise(mapping_.get(), file_size_, MADV_DONTNEED);
        since_release_ = 0;
      }
    }
    return static_cast<const std::byte*>(buffer_.get());
  }

 private:
  std::int64_t file_size_;
  std::shared_ptr<void> mapping_;
  TiffHandle tiff_;
  int plane_;
  TiffPage page_;
  std::shared_ptr<void> buffer_;
  std::int64_t next_ = 0;           // The buffer holds the row before it.
  std::int64_t since_release_ = 0;  // In decoded bytes.
};

// What a codec holds while it works on a chunk. Nothing if that is all of the decoded chunk.
std::optional<std::int64_t> codec_window(const TiffPage& page) {
  switch (page.compression) {
    case COMPRESSION_NONE:
    case COMPRESSION_PACKBITS:
    case COMPRESSION_LZW:
    case COMPRESSION_DEFLATE:
    case COMPRESSION_ADOBE_DEFLATE:
      return 0;
    case COMPRESSION_CCITTRLE:
    case COMPRESSION_CCITTFAX3:
    case COMPRESSION_CCITTFAX4:
      return 16 * page.chunk_width;
    case COMPRESSION_JPEG:
      return 44 * page.row_bytes();
    case COMPRESSION_ZSTD:
    case COMPRESSION_LZMA:
      return std::min(page.chunk_bytes(), std::int64_t{9} << 20);  // At all but the top levels.
    default:
      return std::nullopt;
  }
}

}  // namespace

RowAccess row_access(const TiffPage& page) {
  if (page.tiled || page.needs_rgba || page.chunk_bytes() <= largest_whole_strip ||
      !codec_window(page)) {
    return RowAccess::by_chunks;
  }
  const bool stored = page.compression == COMPRESSION_NONE && !page.reversed_bits;
  return stored ? RowAccess::any_row : RowAccess::forwards;
}

std::int64_t tiff_rows_bytes(const InputFile& file, const TiffPage& page, std::int64_t largest) {
  constexpr std::int64_t codec_state = std::int64_t{256} << 10;
  const std::int64_t codec =
      checked_add(codec_state, codec_window(page).value_or(page.chunk_bytes()));
  if (row_access(page) == RowAccess::any_row) return checked_mul(page.planes(), page.row_bytes());
  if (row_access(page) == RowAccess::by_chunks) {
    const std::int64_t buffers = checked_mul(page.chunk_bytes(), page.planes() + page.needs_rgba);
    return checked_add(checked_add(buffers, largest), codec);
  }
  // Otherwise libtiff makes a copy, for which it may touch as much of the mapping.
  const bool in_place = !page.reversed_bits && file.map();
  const std::int64_t stored = in_place ? std::min(mapped_window_bytes, file.size()) : 2 * largest;
  return checked_mul(page.planes(), page.row_bytes() + stored + codec);
}

std::unique_ptr<TiffRows> tiff_rows(const InputFile& file, TiffHandle& tiff, const TiffPage& page,
                                    int plane) {
  const RowAccess access = row_access(page);
  if (access == RowAccess::by_chunks) return std::make_unique<ChunkRows>(tiff, page, plane);
  if (access == RowAccess::any_row) return std::make_unique<StoredRows>(file, tiff, page, plane);
  return std::make_unique<StripRows>(file, TIFFCurrentDirOffset(tiff.get()), plane);
}

}  // namespace mullion::detail
