// JPEG through libjpeg, as grey or RGB.
//
// Where data is missing or corrupt, libjpeg makes up pixels and only warns. It also warns of
// oddities that lose nothing, which cameras do write. So every warning is judged by its code.
#include <array>
#include <csetjmp>
#include <cstdio>

// These need <cstdio>, and each other in this order.
// clang-format off
#include <jpeglib.h>
#include <jerror.h>
// clang-format on

#include "mullion/interop/tensor/formats.h"

namespace mullion::detail {
namespace {

// Each scan of a progressive file is a pass over the image, and can be a few bytes long.
constexpr int max_jpeg_scans = 500;
constexpr int exif_marker = JPEG_APP0 + 1;

// Owns libjpeg's state, and turns its long jumps into exceptions.
class JpegDecoder {
 public:
  JpegDecoder() {
    jpeg_.err = jpeg_std_error(&errors_);
    jpeg_.client_data = this;
    errors_.error_exit = on_error;
    errors_.emit_message = on_message;
    progress_.progress_monitor = on_progress;
  }
  JpegDecoder(const JpegDecoder&) = delete;
  JpegDecoder& operator=(const JpegDecoder&) = delete;
  ~JpegDecoder() { jpeg_destroy_decompress(&jpeg_); }

  // Reads up to the first scan.
  Declared start(std::string_view bytes) {
    call([&] {
      jpeg_create_decompress(&jpeg_);
      jpeg_.progress = &progress_;
      jpeg_mem_src(&jpeg_, reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
      jpeg_save_markers(&jpeg_, exif_marker, 0xFFFF);
      jpeg_read_header(&jpeg_, TRUE);
      may_lack_end_ = !jpeg_.arith_code && !jpeg_has_multiple_scans(&jpeg_);
    });
    const bool grey = jpeg_.jpeg_color_space == JCS_GRAYSCALE;
    if (!grey && !inked()) jpeg_.out_color_space = JCS_RGB;
    return {DType::u8, image_shape(jpeg_.image_height, jpeg_.image_width, grey ? 1 : 3),
            orientation(), grey};
  }

  bool inked() const { return jpeg_.out_color_space == JCS_CMYK; }

  // Four channels if it is inked.
  Tensor decode() {
    call([&] { jpeg_start_decompress(&jpeg_); });
    for (int k = 0; k < jpeg_.num_components; ++k) {
      if (jpeg_.comp_info[k].quant_table == nullptr) refuse("a channel has no scan");
    }
    Tensor image(DType::u8, {jpeg_.output_height, jpeg_.output_width, jpeg_.output_components});
    const View<std::uint8_t> pixels = image.view<std::uint8_t>();
    call([&] {
      while (jpeg_.output_scanline < jpeg_.output_height) {
        JSAMPROW row = &pixels(jpeg_.output_scanline, 0, 0);
        jpeg_read_scanlines(&jpeg_, &row, 1);
      }
      jpeg_finish_decompress(&jpeg_);
    });
    return image;
  }

 private:
  // A jump leaves `calls` without unwinding, so it must hold nothing that has a destructor.
  template <class Calls>
  void call(const Calls& calls) {
    if (setjmp(jump_)) report();
    calls();
  }

  [[noreturn]] static void refuse(std::string_view why) {
    fail(ErrorCode::bad_file, "it is a damaged, truncated or unsupported JPEG: ", why);
  }
  [[noreturn]] void report() {
    if (jpeg_.input_scan_number > max_jpeg_scans) {
      refuse(text("it has more than ", max_jpeg_scans, " scans"));
    }
    if (errors_.msg_code == JERR_OUT_OF_MEMORY) {
      fail(ErrorCode::out_of_memory, "there is not enough memory to decode it");
    }
    std::array<char, JMSG_LENGTH_MAX> message = {};
    errors_.format_message(reinterpret_cast<j_common_ptr>(&jpeg_), message.data());
    refuse(message.data());
  }

  bool loses_nothing(int warning) const {
    return warning == JWRN_EXTRANEOUS_DATA || warning == JWRN_NOT_SEQUENTIAL ||
           warning == JWRN_JFIF_MAJOR || warning == JWRN_ADOBE_XFORM ||
           (warning == JWRN_JPEG_EOF && may_lack_end_);
  }

  int orientation() const {
    for (jpeg_saved_marker_ptr marker = jpeg_.marker_list; marker; marker = marker->next) {
      const std::string_view data(reinterpret_cast<const char*>(marker->data), marker->data_length);
      if (data.starts_with(exif_signature)) return exif_orientation(data);
    }
    return 1;
  }

  static JpegDecoder& owner(j_common_ptr jpeg) {
    return *static_cast<JpegDecoder*>(jpeg->client_data);
  }
  static void on_error(j_common_ptr jpeg) { std::longjmp(owner(jpeg).jump_, 1); }
  static void on_message(j_common_ptr jpeg, int level) {
    if (level < 0 && !owner(jpeg).loses_nothing(jpeg->err->msg_code)) on_error(jpeg);
  }
  static void on_progress(j_common_ptr jpeg) {
    if (owner(jpeg).jpeg_.input_scan_number > max_jpeg_scans) on_error(jpeg);
  }

  jpeg_decompress_struct jpeg_ = {};
  jpeg_error_mgr errors_ = {};
  jpeg_progress_mgr progress_ = {};
  std::jmp_buf jump_ = {};
  // A file of one Huffman scan needs no end marker, since any bit that it lacks is another warning.
  bool may_lack_end_ = false;
};

// Files hold CMYK inverted, so that 255 is no ink.
Tensor rgb_from_inks(const Tensor& inks, const Shape& shape) {
  Tensor image(DType::u8, shape);
  const std::uint8_t* from = inks.view<std::uint8_t>().data();
  std::uint8_t* to = image.view<std::uint8_t>().data();
  for (std::int64_t pixel = 0; pixel < shape[0] * shape[1]; ++pixel, from += 4) {
    for (int channel = 0; channel < 3; ++channel) *to++ = (from[channel] * from[3] + 127) / 255;
  }
  return image;
}

}  // namespace

bool is_jpeg(std::string_view bytes) { return bytes.starts_with("\xFF\xD8\xFF"); }

Declared peek_jpeg(std::string_view bytes) { return JpegDecoder().start(bytes); }

Tensor decode_jpeg(std::string_view bytes) {
  JpegDecoder decoder;
  const Declared declared = decoder.start(bytes);
  Tensor image = decoder.decode();
  if (decoder.inked()) return rgb_from_inks(image, declared.shape);
  return image;
}

}  // namespace mullion::detail
