// PNG through libpng. Samples are kept as they are stored, with no gamma or colour correction.
#include <png.h>

#include <algorithm>
#include <array>
#include <csetjmp>
#include <cstdio>
#include <new>
#include <utility>

#include "mullion/interop/io/callback_error.h"
#include "mullion/interop/tensor/formats.h"

namespace mullion::detail {
namespace {

// zlib's state and libpng's buffers, but for its rows.
constexpr std::int64_t png_state_bytes = std::int64_t{384} << 10;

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
      callback_error_.throw_if_any();
      if (!reading_) fail(ErrorCode::io, "cannot encode the PNG: ", message_.data());
      fail(ErrorCode::bad_file, "it is a damaged PNG: ", message_.data());
    }
    calls(png_, info_);
  }

  // For a callback: what `work` throws comes out of `call`.
  template <class Work>
  static void in_callback(png_structp png, const Work& work) {
    auto& codec = *static_cast<PngCodec*>(png_get_error_ptr(png));
    if (!codec.callback_error_.attempt(work)) png_longjmp(png, 1);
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
  CallbackError callback_error_;
};

// It goes forwards. An interlaced file has no row complete until it is nearly all decoded, so it is
// held whole.
class PngDecoder final : public Decoder {
 public:
  explicit PngDecoder(std::shared_ptr<const InputFile> file) : file_(std::move(file)) {
    codec_.call([&](png_structp png, png_infop info) {
      png_set_read_fn(png, this, take_bytes);
      png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_NEVER, nullptr, -1);  // Text and profiles.
      png_read_info(png, info);
      has_palette_ = png_get_color_type(png, info) == PNG_COLOR_TYPE_PALETTE;
      interlaced_ = png_get_interlace_type(png, info) != PNG_INTERLACE_NONE;
      stored_row_bytes_ = static_cast<std::int64_t>(png_get_rowbytes(png, info));
      const int samples = png_get_channels(png, info);
      const bool gains_alpha = png_get_valid(png, info, PNG_INFO_tRNS) != 0 && samples % 2 == 1;
      declared = {.dtype = png_get_bit_depth(png, info) == 16 ? DType::u16 : DType::u8,
                  .shape = {png_get_image_height(png, info), png_get_image_width(png, info),
                            (has_palette_ ? 3 : samples) + (gains_alpha ? 1 : 0)},
                  .image = true,
                  .one_sample = samples == 1};
    });
  }

  // The chunk may come after the pixels, which libpng would have to decode to get there. A chunk is
  // a length, a name, its data and a checksum.
  int orientation() const override {
    constexpr std::int64_t longest_exif = 1 << 16;
    for (std::int64_t at = 8; at + 8 <= file_->size();) {
      const std::string head = file_->bytes_at(at, 8);
      const std::int64_t length = unsigned_at(head, 0, 4, true);
      if (head.ends_with("IEND")) break;
      if (head.ends_with("eXIf")) {
        return exif_orientation(file_->bytes_at(at + 8, std::min(length, longest_exif)));
      }
      at += length + 12;
    }
    return 1;
  }

  void choose(const Reading& reading) override {
    constexpr std::int64_t best_deflate_ratio = 1032;
    Shape shape = declared.shape;
    if (stored_row_bytes_ > (file_->size() + 1) * best_deflate_ratio / shape[0]) {
      fail(ErrorCode::bad_file, "it is a damaged PNG: it is truncated, as it is far too short for ",
           "the size that it declares");
    }
    reading_ = reading;
    if (reading.one_sample) shape[2] = 1;
    format_ = {reading.narrow ? DType::u8 : declared.dtype, shape, true};
    format_.memory_bytes = png_state_bytes + 2 * dense_bytes(declared.dtype, {shape[1], 4});
    if (!interlaced_) return;
    expect_holdable(shape[0], shape[1], ", as an interlaced PNG must be");
    format_.memory_bytes += dense_bytes(format_.type.dtype, shape);
  }

  StreamFormat format() const override { return format_; }

  void read(const AnyView& into) override {
    if (!interlaced_ || into.shape() == format_.shape) return decode(into);
    if (into.box()[0].lo == 0) held_ = read_whole();
    copy(into, held_.view().crop(into.box()));
  }

 private:
  static void take_bytes(png_structp png, png_bytep to, std::size_t size) {
    auto& self = *static_cast<PngDecoder*>(png_get_io_ptr(png));
    const auto count = static_cast<std::int64_t>(size);
    if (self.file_->size() - self.at_ < count) png_error(png, "it is truncated");
    PngCodec::in_callback(png, [&] { self.file_->read(self.at_, to, count); });
    self.at_ += count;
  }

  // Sets libpng to give whole samples of 8 or 16 bits.
  void start(png_structp png, png_infop info) const {
    if (!reading_.one_sample) {
      png_set_expand(png);
    } else if (has_palette_) {
      png_set_packing(png);
    } else {
      png_set_expand_gray_1_2_4_to_8(png);
    }
    if (reading_.narrow) png_set_scale_16(png);
    png_set_swap(png);
    png_set_interlace_handling(png);
    png_read_update_info(png, info);
    if (png_get_channels(png, info) != format_.shape[2]) png_error(png, "its channels are unclear");
  }

  void decode(const AnyView& into) {
    const Interval rows = into.box()[0];
    auto* pixels = static_cast<png_bytep>(into.mutable_data());
    codec_.call([&](png_structp png, png_infop info) {
      if (rows.lo == 0) start(png, info);
      for (int pass = 0; pass < (interlaced_ ? PNG_INTERLACE_ADAM7_PASSES : 1); ++pass) {
        for (std::int64_t y = 0; y < rows.extent(); ++y) {
          png_read_row(png, pixels + y * png_get_rowbytes(png, info), nullptr);
        }
      }
      if (rows.hi == format_.shape[0]) png_read_end(png, nullptr);
    });
  }

  std::shared_ptr<const InputFile> file_;
  std::int64_t at_ = 0;
  PngCodec codec_{true};
  bool has_palette_ = false;
  bool interlaced_ = false;
  std::int64_t stored_row_bytes_ = 0;
  Reading reading_;
  StreamFormat format_;
  Tensor held_;
};

class PngEncoder final : public Encoder {
 public:
  explicit PngEncoder(const FileForm& encoding)
      : dtype_(encoding.dtype),
        shape_(encoding.shape),
        channels_(image_channels(shape_, PNG_UINT_31_MAX)) {
    if ((dtype_ != DType::u8 && dtype_ != DType::u16) || channels_ < 1 || channels_ > 4) {
      fail(ErrorCode::invalid_argument, "a PNG cannot hold ", describe(dtype_, shape_),
           "; it needs u8 or u16, as [height, width] or [height, width, 1 to 4 channels]");
    }
  }

  // libpng keeps two rows, and two more on which it tries filters.
  StreamFormat format() const override {
    return {dtype_, shape_, true, {}, png_state_bytes + 4 * row_bytes()};
  }

  void start(PendingFile& file) override {
    constexpr std::array<int, 4> colours = {PNG_COLOR_TYPE_GRAY, PNG_COLOR_TYPE_GRAY_ALPHA,
                                            PNG_COLOR_TYPE_RGB, PNG_COLOR_TYPE_RGB_ALPHA};
    codec_.call([&](png_structp png, png_infop info) {
      png_set_write_fn(png, &file, give_bytes, [](png_structp) {});
      png_set_compression_buffer_size(png, 1 << 16);
      png_set_IHDR(png, info, shape_[1], shape_[0], 8 * size_of(dtype_), colours[channels_ - 1],
                   PNG_INTERLACE_NONE, PNG_COMPRESSION_TYPE_DEFAULT, PNG_FILTER_TYPE_DEFAULT);
      png_write_info(png, info);
      png_set_swap(png);
    });
  }

  void write(const AnyView& from) override {
    codec_.call([&](png_structp png, png_infop) {
      for (std::int64_t y = 0; y < from.box()[0].extent(); ++y) {
        png_write_row(png, static_cast<png_const_bytep>(from.data()) + y * row_bytes());
      }
    });
  }

  void end() override {
    codec_.call([](png_structp png, png_infop) { png_write_end(png, nullptr); });
  }

 private:
  static void give_bytes(png_structp png, png_bytep from, std::size_t count) {
    auto& file = *static_cast<PendingFile*>(png_get_io_ptr(png));
    PngCodec::in_callback(png, [&] { file.append({reinterpret_cast<char*>(from), count}); });
  }
  std::int64_t row_bytes() const { return shape_[1] * channels_ * size_of(dtype_); }

  DType dtype_;
  Shape shape_;
  std::int64_t channels_;
  PngCodec codec_{false};
};

}  // namespace

bool is_png(std::string_view start) { return start.starts_with("\x89PNG"); }

std::unique_ptr<Decoder> png_decoder(std::shared_ptr<const InputFile> file) {
  return std::make_unique<PngDecoder>(std::move(file));
}

std::unique_ptr<Encoder> png_encoder(const FileForm& encoding) {
  return std::make_unique<PngEncoder>(encoding);
}

}  // namespace mullion::detail
