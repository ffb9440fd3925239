// How a page of a TIFF is stored.
//
// A page is cut into *chunks*, each compressed alone: strips as wide as the page, or tiles. In a
// planar page each sample of a pixel has chunks of its own. So a planar RGB page of 100 x 600 in
// tiles of 256 x 256 has 3 planes of 1 x 3 chunks, and the last of each reaches past the page.
#pragma once

#include <cstdint>
#include <vector>

#include "mullion/core/type.h"
#include "mullion/interop/tiff/handle.h"

namespace mullion::detail {

// What all the pages of a volume share.
struct TiffPixels {
  std::int64_t height = 0;
  std::int64_t width = 0;
  int samples = 1;
  int bits = 8;
  int sample_format = SAMPLEFORMAT_UINT;
  int photometric = PHOTOMETRIC_MINISBLACK;  // YCbCr counts as the RGB that it is decoded to.

  friend bool operator==(const TiffPixels&, const TiffPixels&) = default;
};

struct TiffPage {
  TiffPixels pixels;
  int compression = COMPRESSION_NONE;
  bool planar = false;
  bool tiled = false;
  bool reversed_bits = false;
  // YCbCr that the JPEG codec does not convert. libtiff's RGBA reader does.
  bool needs_rgba = false;
  std::int64_t chunk_height = 0;
  std::int64_t chunk_width = 0;

  int planes() const { return planar ? pixels.samples : 1; }
  // Of a decoded chunk.
  int samples_in_pixel() const { return needs_rgba ? 4 : planar ? 1 : pixels.samples; }
  std::int64_t row_bytes() const;
  std::int64_t chunk_bytes() const;
  // The number of the chunk that holds this pixel.
  std::uint32_t chunk_at(int plane, std::int64_t y, std::int64_t x) const;
};

// The handle's current page, whose codec it also prepares. Refuses what cannot be read.
TiffPage read_tiff_page(TiffHandle& tiff);
// The type that holds a sample: u8 for up to 8 bits, and u16 for 9 to 16.
DType sample_type(const TiffPixels& pixels);

// Refuses a page with a chunk that is missing, lies past the end of the file, or is too short for
// its pixels. Gives the size of the largest, as it is stored.
std::int64_t check_chunks(TiffHandle& tiff, const TiffPage& page, std::int64_t file_size);

// Where the pages of the volume are, from the current one on. Masks and smaller versions are left
// out, and any other page that differs from the first is refused.
std::vector<std::uint64_t> find_tiff_pages(TiffHandle& tiff);

}  // namespace mullion::detail
