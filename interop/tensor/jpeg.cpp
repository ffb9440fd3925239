// JPEG through libjpeg, as grey or RGB.
//
// Where data is missing or corrupt, libjpeg makes up pixels and only warns. It also warns of
// oddities that lose nothing, which cameras do write. So every warning is judged by its code.
#include <algorithm>
#include <utility>
#include <vector>

#include "mullion/core/detail/math.h"
#include "mullion/interop/tensor/formats.h"
#include "mullion/interop/tensor/jpeg_errors.h"

namespace mullion::detail {
namespace {

// Each scan of a progressive file is a pass over the image, and can be a few bytes long.
constexpr int max_jpeg_scans = 500;
constexpr int exif_marker = JPEG_APP0 + 1;
constexpr std::int64_t jpeg_buffer_bytes = std::int64_t{64} << 10;

// libjpeg's tables, a row of blocks of up to 32 rows, and the rows around that.
std::int64_t jpeg_working_bytes(std::int64_t width, std::int64_t channels) {
  return 3 * jpeg_buffer_bytes + 44 * width * channels;
}

// Files hold CMYK inverted, so that 255 is no ink.
void rgb_from_inks(const std::vector<JSAMPLE>& inks, JSAMPLE* to) {
  for (std::size_t at = 0; at < inks.size(); at += 4) {
    for (int channel = 0; channel < 3; ++channel) {
      *to++ = (inks[at + channel] * inks[at + 3] + 127) / 255;
    }
  }
}

// It goes forwards. For a file of several scans, libjpeg holds every coefficient.
class JpegDecoder final : public Decoder, public JpegErrors {
 public:
  explicit JpegDecoder(std::shared_ptr<const InputFile> file)
      : JpegErrors(ErrorCode::bad_file, "it is a damaged, truncated or unsupported JPEG"),
        file_(std::move(file)) {
    attach(jpeg_, on_message);
  }
  ~JpegDecoder() override { jpeg_destroy_decompress(&jpeg_); }

  // Reads up to the first scan.
  void read_header() {
    call([&] {
      jpeg_create_decompress(&jpeg_);
      jpeg_.progress = &progress_;
      jpeg_.src = &source_;
      jpeg_save_markers(&jpeg_, exif_marker, 0xFFFF);
      jpeg_read_header(&jpeg_, TRUE);
      several_scans_ = jpeg_has_multiple_scans(&jpeg_);
      may_lack_end_ = !jpeg_.arith_code && !several_scans_;
    });
    const bool grey = jpeg_.jpeg_color_space == JCS_GRAYSCALE;
    if (!grey && !inked()) jpeg_.out_color_space = JCS_RGB;
    declared = {.shape = {jpeg_.image_height, jpeg_.image_width, grey ? 1 : 3},
                .image = true,
                .one_sample = grey};
    for (jpeg_saved_marker_ptr marker = jpeg_.marker_list; marker; marker = marker->next) {
      const std::string_view data(reinterpret_cast<const char*>(marker->data), marker->data_length);
      if (!data.starts_with(exif_signature)) continue;
      orientation_ = exif_orientation(data);
      break;
    }
  }

  int orientation() const override { return orientation_; }

  void choose(const Reading& /*reading*/) override {
    const Shape& shape = declared.shape;
    memory_bytes_ = jpeg_working_bytes(shape[1], jpeg_.num_components);
    if (!several_scans_) return;
    expect_holdable(shape[0], shape[1], ", as a JPEG of several scans must be");
    for (const jpeg_component_info& channel : std::span(jpeg_.comp_info, jpeg_.num_components)) {
      memory_bytes_ += round_up(channel.width_in_blocks, channel.h_samp_factor) *
                       round_up(channel.height_in_blocks, channel.v_samp_factor) *
                       static_cast<std::int64_t>(sizeof(JBLOCK));
    }
  }

  StreamFormat format() const override {
    return {DType::u8, declared.shape, true, {}, memory_bytes_};
  }

  void read(const AnyView& into) override {
    const View<std::uint8_t> pixels(into);
    const Interval rows = into.box()[0];
    if (rows.lo == 0) start();
    call([&] {
      for (const std::int64_t y : rows) {
        JSAMPROW row = inked() ? inks_.data() : &pixels(y, 0, 0);
        jpeg_read_scanlines(&jpeg_, &row, 1);
        rgb_from_inks(inks_, &pixels(y, 0, 0));
      }
      if (rows.hi == declared.shape[0]) jpeg_finish_decompress(&jpeg_);
    });
  }

 private:
  bool inked() const { return jpeg_.out_color_space == JCS_CMYK; }

  void start() {
    call([&] { jpeg_start_decompress(&jpeg_); });
    for (int k = 0; k < jpeg_.num_components; ++k) {
      if (jpeg_.comp_info[k].quant_table == nullptr) refuse("a channel has no scan");
    }
    if (inked()) inks_.resize(4 * declared.shape[1]);
  }

  bool loses_nothing(int warning) const {
    return warning == JWRN_EXTRANEOUS_DATA || warning == JWRN_NOT_SEQUENTIAL ||
           warning == JWRN_JFIF_MAJOR || warning == JWRN_ADOBE_XFORM ||
           (warning == JWRN_JPEG_EOF && may_lack_end_);
  }

  static void on_message(j_common_ptr jpeg, int level) {
    auto& self = owner<JpegDecoder>(jpeg);
    if (level < 0 && !self.loses_nothing(jpeg->err->msg_code)) self.jump();
  }
  static void on_progress(j_common_ptr jpeg) {
    auto& self = owner<JpegDecoder>(jpeg);
    if (self.jpeg_.input_scan_number <= max_jpeg_scans) return;
    self.in_callback([&] { self.refuse(text("it has more than ", max_jpeg_scans, " scans")); });
  }
  // At the end of the file it warns, and gives an end marker, as libjpeg's own sources do.
  static boolean fill(j_decompress_ptr jpeg) {
    auto& self = owner<JpegDecoder>(jpeg);
    JOCTET* buffer = self.buffer_.data();
    std::int64_t count = 0;
    self.in_callback([&] { count = self.file_->read_up_to(self.at_, buffer, jpeg_buffer_bytes); });
    self.at_ += count;
    if (count == 0) {
      WARNMS(jpeg, JWRN_JPEG_EOF);
      buffer[count++] = 0xFF;
      buffer[count++] = JPEG_EOI;
    }
    jpeg->src->next_input_byte = buffer;
    jpeg->src->bytes_in_buffer = count;
    return TRUE;
  }
  static void skip(j_decompress_ptr jpeg, long count) {
    const long held = std::clamp(count, 0L, static_cast<long>(jpeg->src->bytes_in_buffer));
    jpeg->src->next_input_byte += held;
    jpeg->src->bytes_in_buffer -= held;
    owner<JpegDecoder>(jpeg).at_ += std::max(count - held, 0L);
  }

  std::shared_ptr<const InputFile> file_;
  std::int64_t at_ = 0;
  std::vector<JOCTET> buffer_ = std::vector<JOCTET>(jpeg_buffer_bytes);
  std::vector<JSAMPLE> inks_;  // A row of them, if it has any.
  jpeg_decompress_struct jpeg_ = {};
  jpeg_progress_mgr progress_ = {.progress_monitor = on_progress};
  jpeg_source_mgr source_ = {.init_source = [](j_decompress_ptr) {},
                             .fill_input_buffer = fill,
                             .skip_input_data = skip,
                             .resync_to_restart = jpeg_resync_to_restart,
                             .term_source = [](j_decompress_ptr) {}};
  int orientation_ = 1;
  std::int64_t memory_bytes_ = 0;
  bool several_scans_ = false;
  // A file of one Huffman scan needs no end marker, since any bit that it lacks is another warning.
  bool may_lack_end_ = false;
};

// One scan with the standard tables, which needs no second pass over the image.
class JpegEncoder final : public Encoder, public JpegErrors {
 public:
  explicit JpegEncoder(const FileForm& encoding)
      : JpegErrors(ErrorCode::io, "cannot encode the JPEG"),
        shape_(encoding.shape),
        channels_(image_channels(shape_, JPEG_MAX_DIMENSION)),
        quality_(encoding.options.quality) {
    if (encoding.dtype != DType::u8 || (channels_ != 1 && channels_ != 3)) {
      fail(ErrorCode::invalid_argument, "a JPEG cannot hold ", describe(encoding.dtype, shape_),
           "; it needs u8, as [height, width] or [height, width, 1 or 3 channels], and at most ",
           JPEG_MAX_DIMENSION, " on a side");
    }
    attach(jpeg_, [](j_common_ptr, int) {});
  }
  ~JpegEncoder() override { jpeg_destroy_compress(&jpeg_); }

  StreamFormat format() const override {
    return {DType::u8, shape_, true, {}, jpeg_working_bytes(shape_[1], channels_)};
  }

  void start(PendingFile& file) override {
    constexpr int least_quality_with_full_chroma = 90;
    file_ = &file;
    buffer_.resize(jpeg_buffer_bytes);
    call([&] {
      jpeg_create_compress(&jpeg_);
      jpeg_.dest = &destination_;
      jpeg_.image_height = shape_[0];
      jpeg_.image_width = shape_[1];
      jpeg_.input_components = static_cast<int>(channels_);
      jpeg_.in_color_space = channels_ == 1 ? JCS_GRAYSCALE : JCS_RGB;
      jpeg_set_defaults(&jpeg_);
      jpeg_set_quality(&jpeg_, quality_, TRUE);
      if (quality_ >= least_quality_with_full_chroma) {
        jpeg_.comp_info[0].h_samp_factor = jpeg_.comp_info[0].v_samp_factor = 1;
      }
      jpeg_start_compress(&jpeg_, TRUE);
    });
  }

  void write(const AnyView& from) override {
    auto* pixels = const_cast<JSAMPLE*>(static_cast<const JSAMPLE*>(from.data()));
    call([&] {
      for (std::int64_t y = 0; y < from.box()[0].extent(); ++y) {
        JSAMPROW row = pixels + y * shape_[1] * channels_;
        jpeg_write_scanlines(&jpeg_, &row, 1);
      }
    });
  }

  void end() override {
    call([&] { jpeg_finish_compress(&jpeg_); });
  }

 private:
  // Writes that much of the buffer, and offers it again.
  static boolean send(j_compress_ptr jpeg, std::size_t count) {
    auto& self = owner<JpegEncoder>(jpeg);
    self.in_callback([&] { self.file_->append({self.buffer_.data(), count}); });
    jpeg->dest->next_output_byte = reinterpret_cast<JOCTET*>(self.buffer_.data());
    jpeg->dest->free_in_buffer = jpeg_buffer_bytes;
    return TRUE;
  }

  Shape shape_;
  std::int64_t channels_;
  int quality_;
  PendingFile* file_ = nullptr;
  std::string buffer_;
  jpeg_compress_struct jpeg_ = {};
  jpeg_destination_mgr destination_ = {
      .init_destination = [](j_compress_ptr jpeg) { send(jpeg, 0); },
      .empty_output_buffer = [](j_compress_ptr jpeg) { return send(jpeg, jpeg_buffer_bytes); },
      .term_destination =
          [](j_compress_ptr jpeg) { send(jpeg, jpeg_buffer_bytes - jpeg->dest->free_in_buffer); }};
};

}  // namespace

bool is_jpeg(std::string_view start) { return start.starts_with("\xFF\xD8\xFF"); }

// In two steps, so that a bad header still destroys libjpeg's state.
std::unique_ptr<Decoder> jpeg_decoder(std::shared_ptr<const InputFile> file) {
  auto decoder = std::make_unique<JpegDecoder>(std::move(file));
  decoder->read_header();
  return decoder;
}

std::unique_ptr<Encoder> jpeg_encoder(const FileForm& encoding) {
  return std::make_unique<JpegEncoder>(encoding);
}

}  // namespace mullion::detail
