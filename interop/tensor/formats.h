// The tensor file formats. Each is a Source and a Sink, and a whole tensor is just their largest
// box. They may trust their boxes, which OpenedTensor and PendingSink check. Those two also put the
// file's name in front of errors.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "mullion/core/tensor.h"
#include "mullion/interop/file_streams.h"
#include "mullion/interop/io/input_file.h"
#include "mullion/interop/io/pending_file.h"
#include "mullion/interop/tensor/turn.h"

namespace mullion::detail {

// What a file holds, as it is stored. The last three axes of an image are its rows, its columns and
// its channels.
struct Declared {
  DType dtype = DType::u8;
  Shape shape;
  Turn turn = {};  // From that order of axes to the tensor's.
  bool image = false;
  // Whether it stores one sample for each pixel: a grey, or an index into a palette.
  bool one_sample = false;
  bool one_page = false;  // Whether it can also be read as a volume of one page.
};

// The form in which an image is to be decoded.
struct Reading {
  bool narrow = false;      // 16-bit samples are scaled to 8 bits.
  bool one_sample = false;  // Neither a palette nor a transparent colour is applied.
  bool as_page = false;     // It gets a first axis of 1.
};

// Making one reads the file's header. It sets memory aside only when it is first read.
class Decoder : public Source {
 public:
  // Exif's, from 1 to 8.
  virtual int orientation() const { return 1; }
  // Comes before `format` and `read`. Refuses a file that cannot hold what it declares.
  virtual void choose(const Reading& /*reading*/) {}
  virtual Tensor read_whole();

  Declared declared;
};

struct FileForm {
  DType dtype = DType::u8;
  Shape shape;
  FileSinkOptions options;
  bool to_stream = false;  // The file can only be appended to.
};

// Making one refuses what the format cannot hold.
class Encoder : public Sink {
 public:
  // The file outlives it.
  virtual void start(PendingFile& file) = 0;
  virtual void end() = 0;
};

bool is_npy(std::string_view start);
// NumPy saves bfloat16 as two bytes of no type, which this declares as bf16.
std::unique_ptr<Decoder> npy_decoder(std::shared_ptr<const InputFile> file);
std::unique_ptr<Encoder> npy_encoder(const FileForm& encoding);
// All that comes before the elements. Its length is a multiple of 64, and `least` or more.
std::string npy_preamble(DType dtype, const Shape& shape, std::int64_t least = 0);

bool is_png(std::string_view start);
std::unique_ptr<Decoder> png_decoder(std::shared_ptr<const InputFile> file);
std::unique_ptr<Encoder> png_encoder(const FileForm& encoding);

bool is_jpeg(std::string_view start);
std::unique_ptr<Decoder> jpeg_decoder(std::shared_ptr<const InputFile> file);
std::unique_ptr<Encoder> jpeg_encoder(const FileForm& encoding);

bool is_tiff(std::string_view start);
std::unique_ptr<Decoder> tiff_decoder(std::shared_ptr<const InputFile> file);
std::unique_ptr<Encoder> tiff_encoder(const FileForm& encoding);

// The size of a dense tensor. Throws if it overflows.
std::int64_t dense_bytes(DType dtype, const Shape& shape);
inline bool has_open_end(const Shape& shape) { return shape.rank() > 0 && shape[0] == open_extent; }
// Refuses an image that is too large to hold whole. `advice` ends the message.
void expect_holdable(std::int64_t height, std::int64_t width, std::string_view advice);
// The channels of a [height, width] or [height, width, channels] with sides from 1 to `longest`.
// It is 0 for any other shape.
std::int64_t image_channels(const Shape& shape, std::int64_t longest);

// A dense view with a first or a last axis of 1 added, if asked.
AnyView with_unit_axes(const AnyView& dense, bool first, bool last);
// Refuses a view that a source or a sink of this format does not take. If that goes forwards, it
// has got as far as `next`.
void expect_stream_view(const AnyView& view, const StreamFormat& format, std::int64_t next);

// An integer of up to 4 bytes, or 0 if it lies past the end.
std::uint32_t unsigned_at(std::string_view bytes, std::size_t at, std::size_t size,
                          bool big_endian);

inline constexpr std::string_view exif_signature("Exif\0\0", 6);
// 1, which is upright as stored, if the Exif data has no orientation or is damaged.
int exif_orientation(std::string_view exif);
// For an image, or a volume of them, of this rank.
Turn upright_turn(int orientation, int rank);

}  // namespace mullion::detail
