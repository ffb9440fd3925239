// From the samples that a TIFF stores to the channels of a tensor.
//
// A channel is one of a pixel's samples, as it is or through a table. Tables do all the rest: they
// look up a palette, invert where 0 is white, and scale 1, 2, 4 or 16 bits to 8. So a pixel with an
// index and an alpha gives four channels: three tables of sample 0, and sample 1 as it is.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "mullion/interop/tensor/formats.h"
#include "mullion/interop/tiff/page.h"

namespace mullion::detail {

class TiffChannels {
 public:
  // For the handle's current page.
  TiffChannels(const TiffHandle& tiff, const TiffPage& page, const Reading& reading);

  DType dtype() const { return dtype_; }
  int count() const { return static_cast<int>(channels_.size()); }
  int plane_of(int channel) const { return planar_ ? channels_[channel].sample : 0; }
  // Whether a decoded row is a row of the tensor already.
  bool as_stored() const { return as_stored_; }

  // Writes a channel of these pixels of a decoded row, `step` elements apart.
  void convert(int channel, const std::byte* row, Interval pixels, std::byte* to,
               std::int64_t step) const;

 private:
  using Table = std::vector<std::uint16_t>;
  struct Channel {
    int sample = 0;
    int table = -1;
  };

  void add_palette(const TiffHandle& tiff);
  int add_table(bool inverted, bool scaled);

  int bits_;
  int samples_in_pixel_;
  bool planar_;
  DType dtype_;
  std::vector<Channel> channels_;
  std::vector<Table> tables_;
  bool as_stored_ = false;
};

}  // namespace mullion::detail
