// JPEG through libjpeg-turbo, as grey or RGB. Pixels are given as stored, whatever Exif says.
#include <turbojpeg.h>

#include <memory>
#include <new>

#include "mullion/interop/tensor/formats.h"

namespace mullion::detail {
namespace {

class JpegDecoder {
 public:
  explicit JpegDecoder(std::string_view bytes) : bytes_(bytes) {
    if (!handle_) throw std::bad_alloc();
    int subsampling = 0;
    const int status = tjDecompressHeader3(handle_.get(), data(), bytes.size(), &width_, &height_,
                                           &subsampling, &colours_);
    // The header is read in full before a warning or an unusual subsampling is reported.
    if (status != 0 && (width_ < 1 || height_ < 1)) refuse();
    if (width_ < 1 || height_ < 1) fail(ErrorCode::bad_file, "it is a JPEG that holds no image");
  }

  bool inked() const { return colours_ == TJCS_CMYK || colours_ == TJCS_YCCK; }
  Shape shape() const { return image_shape(height_, width_, colours_ == TJCS_GRAY ? 1 : 3); }

  // Four channels if it is inked.
  Tensor decode() {
    Shape extents = shape();
    if (inked()) extents.back() = 4;
    Tensor image(DType::u8, extents);
    // The library only warns of missing data, and makes up grey pixels. Stray bytes between
    // segments, which cameras write, lose nothing, provided that the file reaches its end marker.
    if (decode_into(image, TJFLAG_STOPONWARNING)) return image;
    const bool stray_bytes = problem().find("extraneous bytes") != std::string_view::npos;
    if (stray_bytes && has_end_marker() && (decode_into(image, 0) || only_warned())) return image;
    refuse();
  }

 private:
  const unsigned char* data() const {
    return reinterpret_cast<const unsigned char*>(bytes_.data());
  }
  std::string_view problem() const { return tjGetErrorStr2(handle_.get()); }
  bool only_warned() const {
    return tjGetErrorCode(handle_.get()) == TJERR_WARNING &&
           problem().find("extraneous bytes") != std::string_view::npos;
  }
  bool has_end_marker() const {
    return bytes_.find("\xFF\xD9", bytes_.rfind("\xFF\xDA")) != std::string_view::npos;
  }
  [[noreturn]] void refuse() const {
    fail(ErrorCode::bad_file, "it is a damaged, truncated or unsupported JPEG: ", problem());
  }

  // With a new handle, as an old one remembers its warnings.
  bool decode_into(Tensor& image, int flags) {
    handle_.reset(tjInitDecompress());
    if (!handle_) throw std::bad_alloc();
    const int format = inked() ? TJPF_CMYK : colours_ == TJCS_GRAY ? TJPF_GRAY : TJPF_RGB;
    return tjDecompress2(handle_.get(), data(), bytes_.size(), image.view<std::uint8_t>().data(),
                         width_, 0, height_, format,
                         flags | TJFLAG_ACCURATEDCT | TJFLAG_LIMITSCANS) == 0;
  }

  std::string_view bytes_;
  std::unique_ptr<void, int (*)(tjhandle)> handle_{tjInitDecompress(), tjDestroy};
  int width_ = 0;
  int height_ = 0;
  int colours_ = 0;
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

Declared peek_jpeg(std::string_view bytes) { return {DType::u8, JpegDecoder(bytes).shape()}; }

Tensor decode_jpeg(std::string_view bytes) {
  JpegDecoder decoder(bytes);
  Tensor image = decoder.decode();
  if (decoder.inked()) return rgb_from_inks(image, decoder.shape());
  return image;
}

}  // namespace mullion::detail
