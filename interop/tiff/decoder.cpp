// Reads any box of a TIFF, as [pages, height, width, channels] or, for one page, without the first
// axis. It decodes only the chunks that the box touches. Strips that are stored just as the tensor
// holds them are arrays in a file, and are read like a .npy.
#include <algorithm>
#include <cstring>
#include <optional>
#include <utility>
#include <vector>

#include "mullion/core/detail/math.h"
#include "mullion/interop/io/array_file.h"
#include "mullion/interop/tiff/rows.h"
#include "mullion/interop/tiff/samples.h"

namespace mullion::detail {
namespace {

// Reads [height, width, channels] from the handle's current page.
class PageReader {
 public:
  PageReader(const InputFile& file, TiffHandle& tiff, const Reading& reading)
      : file_(file),
        tiff_(tiff),
        page_(read_tiff_page(tiff)),
        channels_(tiff, page_, reading),
        planes_(page_.planes()) {}

  // Refuses a page whose chunks are not all there.
  StreamFormat checked_format() {
    const std::int64_t largest = check_chunks(tiff_, page_, file_.size());
    // libtiff's lists of chunks, and the tables of channels.
    const std::int64_t lists = 24 * (page_.chunk_at(page_.planes(), 0, 0) + std::int64_t{1});
    StreamFormat format = {channels_.dtype(),
                           {page_.pixels.height, page_.pixels.width, channels_.count()}};
    format.memory_bytes =
        lists + (channels_.as_stored() ? 0 : 10 << std::min(page_.pixels.bits, 16));
    if (is_array()) {
      format.block = array_block(format.type.dtype, format.shape);
      format.memory_bytes += array_buffer_bytes;
      return format;
    }
    const bool by_chunks = row_access(page_) == RowAccess::by_chunks;
    format.forwards = row_access(page_) == RowAccess::forwards;
    format.block = {by_chunks ? page_.chunk_height : 0, page_.chunk_width, channels_.count()};
    format.memory_bytes = checked_add(format.memory_bytes, tiff_rows_bytes(file_, page_, largest));
    if (by_chunks) {
      expect_holdable(page_.chunk_height, page_.chunk_width, ", as each of its tiles must be");
    }
    return format;
  }

  void read(const AnyView& into) {
    const Box& box = into.box();
    const std::int64_t height = page_.chunk_height;
    const std::int64_t width = page_.chunk_width;
    for (std::int64_t top = round_down(box[0].lo, height); top < box[0].hi; top += height) {
      for (std::int64_t left = round_down(box[1].lo, width); left < box[1].hi; left += width) {
        const Box chunk = {{top, top + height}, {left, left + width}, {0, channels_.count()}};
        const AnyView part = into.crop(intersect(chunk, box));
        is_array() ? read_stored(chunk, part) : decode(left, part);
      }
    }
  }

 private:
  bool is_array() const {
    return page_.compression == COMPRESSION_NONE && !page_.tiled && !page_.reversed_bits &&
           channels_.as_stored();
  }

  void read_stored(const Box& strip, const AnyView& into) {
    const auto start = TIFFGetStrileOffset(tiff_.get(), page_.chunk_at(0, strip[0].lo, 0));
    read_array(file_, static_cast<std::int64_t>(start), strip, into);
    if (TIFFIsByteSwapped(tiff_.get())) swap_bytes(into);
  }

  void decode(std::int64_t left, const AnyView& into) {
    const Box& box = into.box();
    const Interval pixels = {box[1].lo - left, box[1].hi - left};
    const std::int64_t size = size_of(into.dtype());
    const std::int64_t step = box[2].extent();
    const bool whole_pixels = channels_.as_stored() && step == channels_.count();
    for (const std::int64_t y : box[0]) {
      std::byte* to = address(into, {y, box[1].lo, box[2].lo});
      if (whole_pixels) {
        std::memcpy(to, row(0, y, left) + pixels.lo * step * size, pixels.extent() * step * size);
        continue;
      }
      for (int channel = static_cast<int>(box[2].lo); channel < box[2].hi; ++channel, to += size) {
        channels_.convert(channel, row(channels_.plane_of(channel), y, left), pixels, to, step);
      }
    }
  }

  const std::byte* row(int plane, std::int64_t y, std::int64_t left) {
    if (!planes_[plane]) planes_[plane] = tiff_rows(file_, tiff_, page_, plane);
    return planes_[plane]->row(y, left);
  }

  const InputFile& file_;
  TiffHandle& tiff_;
  TiffPage page_;
  TiffChannels channels_;
  std::vector<std::unique_ptr<TiffRows>> planes_;
};

// [pages, height, width, channels] from [height, width, channels].
Shape behind_pages(std::int64_t pages, const Shape& page) {
  return {pages, page[0], page[1], page[2]};
}

class TiffDecoder final : public Decoder {
 public:
  explicit TiffDecoder(std::shared_ptr<const InputFile> file)
      : file_(std::move(file)), tiff_(*file_) {
    const TiffPixels pixels = read_tiff_page(tiff_).pixels;
    const int orientation = tiff_.field<std::uint16_t>(TIFFTAG_ORIENTATION);
    orientation_ = orientation >= 1 && orientation <= 8 ? orientation : 1;
    pages_ = find_tiff_pages(tiff_);
    const int channels = pixels.samples + (pixels.photometric == PHOTOMETRIC_PALETTE ? 2 : 0);
    const Shape page = {pixels.height, pixels.width, channels};
    declared = {.dtype = sample_type(pixels),
                .shape = pages_.size() == 1 ? page : behind_pages(std::ssize(pages_), page),
                .image = true,
                .one_sample = pixels.samples == 1,
                .one_page = pages_.size() == 1};
    dense_bytes(declared.dtype, declared.shape);
  }

  int orientation() const override { return orientation_; }

  // The pages may be stored in different ways. The format is the first's, with the most memory.
  void choose(const Reading& reading) override {
    reading_ = reading;
    std::int64_t memory = 0;
    for (std::int64_t page = std::ssize(pages_) - 1; page >= 0; --page) {
      format_ = turn_to(page).checked_format();
      memory = std::max(memory, format_.memory_bytes);
    }
    format_.memory_bytes = memory;
    if (declared.one_page && !reading.as_page) return;
    format_.shape = behind_pages(std::ssize(pages_), format_.shape);
    format_.block = behind_pages(0, format_.block);
    format_.forwards = false;
  }

  StreamFormat format() const override { return format_; }

  void read(const AnyView& into) override {
    if (into.rank() == 3) return turn_to(0).read(into);
    const Box& box = into.box();
    const Box face = {box[1], box[2], box[3]};
    for (const std::int64_t page : box[0]) {
      std::byte* pixels = address(into, {page, box[1].lo, box[2].lo, box[3].lo});
      turn_to(page).read(AnyView(pixels, into.type(), shape_of(face)).placed_at(corner_of(face)));
    }
  }

 private:
  PageReader& turn_to(std::int64_t page) {
    if (reader_ && page == current_) return *reader_;
    reader_.reset();
    if (TIFFCurrentDirOffset(tiff_.get()) != pages_[page]) {
      tiff_.check(TIFFSetSubDirectory(tiff_.get(), pages_[page]) == 1);
    }
    current_ = page;
    return reader_.emplace(*file_, tiff_, reading_);
  }

  std::shared_ptr<const InputFile> file_;
  TiffHandle tiff_;
  std::vector<std::uint64_t> pages_;
  int orientation_ = 1;
  Reading reading_;
  StreamFormat format_;
  std::int64_t current_ = 0;
  std::optional<PageReader> reader_;
};

}  // namespace

bool is_tiff(std::string_view start) {
  if (!start.starts_with("II") && !start.starts_with("MM")) return false;
  const std::uint32_t version = unsigned_at(start, 2, 2, start[0] == 'M');
  return version == TIFF_VERSION_CLASSIC || version == TIFF_VERSION_BIG;
}

std::unique_ptr<Decoder> tiff_decoder(std::shared_ptr<const InputFile> file) {
  return std::make_unique<TiffDecoder>(std::move(file));
}

}  // namespace mullion::detail
