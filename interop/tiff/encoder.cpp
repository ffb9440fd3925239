// Writes a TIFF, a strip or a tile at a time. Every tensor that fits is taken as [pages, height,
// width, channels] with axes of 1 left out. A file that might pass 4 GiB is a BigTIFF.
#include <algorithm>
#include <array>
#include <limits>
#include <optional>
#include <vector>

#include "mullion/core/detail/math.h"
#include "mullion/core/detail/walk.h"
#include "mullion/interop/tensor/formats.h"
#include "mullion/interop/tiff/handle.h"

namespace mullion::detail {
namespace {

constexpr std::int64_t written_strip_bytes = std::int64_t{128} << 10;
constexpr std::int64_t tile_multiple = 16;
constexpr std::int64_t longest_tile = 1 << 14;
// In the order of Compression.
constexpr std::array<int, 6> tiff_compressions = {COMPRESSION_NONE,          COMPRESSION_LZW,
                                                  COMPRESSION_ADOBE_DEFLATE, COMPRESSION_ZSTD,
                                                  COMPRESSION_PACKBITS,      COMPRESSION_JPEG};

int sample_format_of(DType dtype) {
  if (is_float(dtype)) return SAMPLEFORMAT_IEEEFP;
  return dtype >= DType::u8 ? SAMPLEFORMAT_UINT : SAMPLEFORMAT_INT;
}

class TiffEncoder final : public Encoder {
 public:
  explicit TiffEncoder(const FileForm& encoding)
      : encoding_(encoding),
        options_(encoding.options),
        has_pages_(rank() == 4 || (rank() == 3 && encoding.shape[2] > 4)),
        has_channels_(rank() == (has_pages_ ? 4 : 3)) {
    read_shape();
    check_options();
    const bool jpeg = options_.compression == Compression::jpeg;
    const std::int64_t rows = written_strip_bytes / (width_ * pixel_bytes());
    const std::int64_t strip = round_up(std::max<std::int64_t>(rows, 1), jpeg ? tile_multiple : 1);
    chunk_height_ = is_tiled() ? options_.tile : std::min(strip, height_);
    chunk_width_ = is_tiled() ? options_.tile : width_;
  }

  // libtiff ends a page before it starts the next, but takes the tiles of one in any order.
  StreamFormat format() const override {
    const std::int64_t codec_state = options_.compression == Compression::zstd ? 4 << 20 : 1 << 20;
    StreamFormat format = {encoding_.dtype, encoding_.shape, has_pages_ || !is_tiled()};
    format.memory_bytes = 24 * chunks_in_page() + (is_tiled() ? chunk_bytes() : 0) +
                          (is_compressed() ? 3 * chunk_bytes() + codec_state : 0);
    if (has_pages_) return format;
    format.block = {chunk_height_, chunk_width_};
    if (has_channels_) format.block.push_back(channels_);
    return format;
  }

  void start(PendingFile& file) override {
    const std::int64_t chunks = pages_ * chunks_in_page();
    // No codec makes a chunk twice as large.
    const double most = static_cast<double>(chunks) *
                        static_cast<double>(chunk_bytes() * (is_compressed() ? 2 : 1) + 1024);
    if (!is_compressed()) file.expect_room(dense_bytes(encoding_.dtype, encoding_.shape));
    tiff_.emplace(file, most > std::numeric_limits<std::uint32_t>::max());
    if (is_tiled()) tile_ = Tensor(encoding_.dtype, {1, chunk_height_, chunk_width_, channels_});
    describe_page();
  }

  void write(const AnyView& from) override {
    const AnyView view = with_unit_axes(from, !has_pages_, !has_channels_);
    const Box& box = view.box();
    for (const std::int64_t page : box[0]) {
      if (page > 0) {
        end();
        describe_page();
      }
      for (std::int64_t top = box[1].lo; top < box[1].hi; top += chunk_height_) {
        for (std::int64_t left = box[2].lo; left < box[2].hi; left += chunk_width_) {
          const Box chunk = {
              {page, page + 1}, {top, top + chunk_height_}, {left, left + chunk_width_}, box[3]};
          write_chunk(view.crop(intersect(chunk, box)));
        }
      }
    }
  }

  void end() override { tiff_->check(TIFFWriteDirectory(tiff_->get()) == 1); }

 private:
  int rank() const { return encoding_.shape.rank(); }
  bool is_tiled() const { return options_.tile != 0; }
  bool is_compressed() const { return options_.compression != Compression::none; }
  std::int64_t pixel_bytes() const { return channels_ * size_of(encoding_.dtype); }
  std::int64_t chunk_bytes() const { return chunk_height_ * chunk_width_ * pixel_bytes(); }
  std::int64_t chunks_in_page() const {
    return ceil_div(height_, chunk_height_) * ceil_div(width_, chunk_width_);
  }

  void read_shape() {
    const Shape& shape = encoding_.shape;
    const DType dtype = encoding_.dtype;
    const bool fits = rank() >= 2 && rank() <= 4 && std::ranges::all_of(shape, [](std::int64_t n) {
                        return n >= 1 && n <= std::numeric_limits<std::int32_t>::max();
                      });
    if (!fits || dtype == DType::boolean || dtype == DType::bf16 ||
        (has_channels_ && shape.back() > std::numeric_limits<std::uint16_t>::max())) {
      fail(ErrorCode::invalid_argument, "a TIFF cannot hold ", describe(dtype, shape),
           "; it needs numbers other than bf16, as [height, width], [height, width, 1 to 4 "
           "channels], [pages, height, width] or [pages, height, width, channels]");
    }
    dense_bytes(dtype, shape);
    pages_ = has_pages_ ? shape[0] : 1;
    height_ = shape[has_pages_ ? 1 : 0];
    width_ = shape[has_pages_ ? 2 : 1];
    channels_ = has_channels_ ? shape.back() : 1;
  }

  void check_options() const {
    constexpr std::int64_t widest_jpeg = 65500;
    if (encoding_.to_stream) {
      fail(ErrorCode::invalid_argument, "a TIFF cannot go to a pipe or a device");
    }
    if (options_.tile < 0 || options_.tile > longest_tile || options_.tile % tile_multiple != 0) {
      fail(ErrorCode::invalid_argument, "the side of a TIFF's tiles is a multiple of ",
           tile_multiple, " up to ", longest_tile, ", not ", options_.tile);
    }
    const auto compression = static_cast<std::size_t>(options_.compression);
    if (compression >= tiff_compressions.size() ||
        !TIFFIsCODECConfigured(tiff_compressions[compression])) {
      fail(ErrorCode::unsupported, "this build of libtiff lacks that compression");
    }
    if (options_.compression != Compression::jpeg) return;
    if (encoding_.dtype != DType::u8 || (channels_ != 1 && channels_ != 3) ||
        (!is_tiled() && width_ > widest_jpeg)) {
      fail(ErrorCode::invalid_argument, "JPEG compression cannot hold ",
           describe(encoding_.dtype, encoding_.shape), "; it needs u8 with 1 or 3 channels, and ",
           "tiles if it is over ", widest_jpeg, " wide");
    }
  }

  void describe_page() {
    TiffHandle& tiff = *tiff_;
    const auto set_long = [&](std::uint32_t tag, std::int64_t value) {
      tiff.set(tag, static_cast<std::uint32_t>(value));
    };
    set_long(TIFFTAG_IMAGELENGTH, height_);
    set_long(TIFFTAG_IMAGEWIDTH, width_);
    set_long(is_tiled() ? TIFFTAG_TILELENGTH : TIFFTAG_ROWSPERSTRIP, chunk_height_);
    if (is_tiled()) set_long(TIFFTAG_TILEWIDTH, chunk_width_);
    tiff.set(TIFFTAG_SAMPLESPERPIXEL, static_cast<int>(channels_));
    tiff.set(TIFFTAG_BITSPERSAMPLE, 8 * size_of(encoding_.dtype));
    tiff.set(TIFFTAG_SAMPLEFORMAT, sample_format_of(encoding_.dtype));
    tiff.set(TIFFTAG_PLANARCONFIG, PLANARCONFIG_CONTIG);
    const bool colour = channels_ == 3 || channels_ == 4;
    tiff.set(TIFFTAG_PHOTOMETRIC, colour ? PHOTOMETRIC_RGB : PHOTOMETRIC_MINISBLACK);
    const std::vector<std::uint16_t> extras(
        channels_ - (colour ? 3 : 1),
        channels_ <= 4 ? EXTRASAMPLE_UNASSALPHA : EXTRASAMPLE_UNSPECIFIED);
    if (!extras.empty()) {
      tiff.set(TIFFTAG_EXTRASAMPLES, static_cast<int>(extras.size()), extras.data());
    }
    describe_compression(tiff);
  }

  void describe_compression(TiffHandle& tiff) const {
    const Compression compression = options_.compression;
    tiff.set(TIFFTAG_COMPRESSION, tiff_compressions[static_cast<int>(compression)]);
    if (compression == Compression::none || compression == Compression::packbits) return;
    // zstd's own default. libtiff's is 9, which takes four times the memory.
    if (compression == Compression::zstd) tiff.set(TIFFTAG_ZSTD_LEVEL, 3);
    if (compression == Compression::jpeg) {
      tiff.set(TIFFTAG_JPEGQUALITY, options_.quality);
      if (channels_ == 1) return;
      tiff.set(TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_YCBCR);
      tiff.set(TIFFTAG_JPEGCOLORMODE, JPEGCOLORMODE_RGB);
    } else if (is_float(encoding_.dtype)) {
      tiff.set(TIFFTAG_PREDICTOR, PREDICTOR_FLOATINGPOINT);
    } else if (size_of(encoding_.dtype) < 8) {  // Few readers undo it on 64 bits.
      tiff.set(TIFFTAG_PREDICTOR, PREDICTOR_HORIZONTAL);
    }
  }

  // libtiff changes a chunk only to swap its bytes, which a file in the machine's order never
  // needs.
  void write_chunk(const AnyView& chunk) {
    const Box& box = chunk.box();
    const auto number = static_cast<std::uint32_t>(
        box[1].lo / chunk_height_ * ceil_div(width_, chunk_width_) + box[2].lo / chunk_width_);
    if (!is_tiled()) {
      const std::int64_t size = dense_bytes(chunk.dtype(), chunk.shape());
      return tiff_->check(
          TIFFWriteEncodedStrip(tiff_->get(), number, ViewAccess::bytes(chunk), size) == size);
    }
    fill_tile(chunk);
    tiff_->check(TIFFWriteEncodedTile(tiff_->get(), number, tile_.view().mutable_data(),
                                      chunk_bytes()) >= 0);
  }

  // Past the page's edge it repeats that edge, since JPEG would smear anything else back in.
  void fill_tile(const AnyView& chunk) {
    const Box& box = chunk.box();
    const std::int64_t used = box[2].extent() * pixel_bytes();
    std::byte* to = ViewAccess::bytes(tile_.view());
    for (const std::int64_t y : Interval{box[1].lo, box[1].lo + chunk_height_}) {
      const std::byte* row = address(chunk, {box[0].lo, std::min(y, box[1].hi - 1), box[2].lo, 0});
      to = std::copy_n(row, used, to);
      for (std::int64_t x = box[2].extent(); x < chunk_width_; ++x) {
        to = std::copy_n(row + used - pixel_bytes(), pixel_bytes(), to);
      }
    }
  }

  FileForm encoding_;
  FileSinkOptions options_;
  bool has_pages_;
  bool has_channels_;
  std::int64_t pages_ = 1;
  std::int64_t height_ = 0;
  std::int64_t width_ = 0;
  std::int64_t channels_ = 1;
  std::int64_t chunk_height_ = 0;
  std::int64_t chunk_width_ = 0;
  std::optional<TiffHandle> tiff_;
  Tensor tile_;
};

}  // namespace

std::unique_ptr<Encoder> tiff_encoder(const FileForm& encoding) {
  return std::make_unique<TiffEncoder>(encoding);
}

}  // namespace mullion::detail
