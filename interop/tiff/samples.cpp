#include "mullion/interop/tiff/samples.h"

#include <algorithm>
#include <array>
#include <cstring>

namespace mullion::detail {
namespace {

// Samples of 8 and 16 bits are in the machine's order. Others are packed from the top bit down.
std::uint32_t sample_at(const std::byte* row, std::int64_t index, int bits) {
  if (bits == 8) return std::to_integer<std::uint32_t>(row[index]);
  if (bits == 16) {
    std::uint16_t sample = 0;
    std::memcpy(&sample, row + 2 * index, 2);
    return sample;
  }
  const std::int64_t end = (index + 1) * bits;
  std::uint32_t word = 0;
  for (std::int64_t at = index * bits / 8; at * 8 < end; ++at) {
    word = word << 8 | std::to_integer<std::uint32_t>(row[at]);
  }
  return word >> (-end & 7) & ((1U << bits) - 1);
}

template <int size>
void spread_samples(const std::byte* from, std::int64_t from_step, std::byte* to,
                    std::int64_t to_step, std::int64_t count) {
  for (std::int64_t i = 0; i < count; ++i) {
    std::memcpy(to + i * to_step * size, from + i * from_step * size, size);
  }
}

}  // namespace

TiffChannels::TiffChannels(const TiffHandle& tiff, const TiffPage& page, const Reading& reading)
    : bits_(page.pixels.bits),
      samples_in_pixel_(page.samples_in_pixel()),
      planar_(page.planar),
      dtype_(reading.narrow ? DType::u8 : sample_type(page.pixels)) {
  const int photometric = page.pixels.photometric;
  const bool is_small_unsigned = dtype_ == DType::u8 || dtype_ == DType::u16;
  const bool is_index = photometric == PHOTOMETRIC_PALETTE;
  // Indices keep their values, where other samples are scaled to fill a byte.
  const bool scaled = dtype_ == DType::u8 && !(is_index && reading.one_sample && bits_ < 8);
  const int plain = bits_ == 8 * size_of(dtype_) ? -1 : add_table(false, scaled);
  if (is_index && !reading.one_sample) {
    add_palette(tiff);
  } else {
    const bool inverted = photometric == PHOTOMETRIC_MINISWHITE && is_small_unsigned;
    channels_.push_back({0, inverted ? add_table(true, scaled) : plain});
  }
  for (int sample = 1; sample < page.pixels.samples; ++sample) channels_.push_back({sample, plain});
  as_stored_ = tables_.empty() && count() == samples_in_pixel_;
}

int TiffChannels::add_table(bool inverted, bool scaled) {
  const std::uint32_t most = (1U << bits_) - 1;
  Table& table = tables_.emplace_back(most + 1);
  for (std::uint32_t sample = 0; sample <= most; ++sample) {
    const std::uint32_t value = inverted ? most - sample : sample;
    table[sample] = scaled ? (value * 255 + most / 2) / most : value;
  }
  return static_cast<int>(tables_.size()) - 1;
}

// A palette has 16 bits, but some programs have written only the low 8.
void TiffChannels::add_palette(const TiffHandle& tiff) {
  std::array<std::uint16_t*, 3> colours = {};
  if (TIFFGetField(tiff.get(), TIFFTAG_COLORMAP, &colours[0], &colours[1], &colours[2]) != 1) {
    refuse_damaged_tiff("it lacks its palette");
  }
  const int entries = 1 << bits_;
  const bool wide = std::ranges::any_of(colours, [&](const std::uint16_t* colour) {
    return *std::max_element(colour, colour + entries) > 255;
  });
  for (const std::uint16_t* colour : colours) {
    channels_.push_back({0, static_cast<int>(tables_.size())});
    for (std::uint16_t& entry : tables_.emplace_back(colour, colour + entries)) {
      if (wide && dtype_ == DType::u8) entry >>= 8;
    }
  }
}

void TiffChannels::convert(int channel, const std::byte* row, Interval pixels, std::byte* to,
                           std::int64_t step) const {
  const auto [sample, table] = channels_[channel];
  const std::int64_t first = pixels.lo * samples_in_pixel_ + (planar_ ? 0 : sample);
  const int size = size_of(dtype_);
  if (table < 0) {
    const auto spread = size == 1   ? spread_samples<1>
                        : size == 2 ? spread_samples<2>
                        : size == 4 ? spread_samples<4>
                                    : spread_samples<8>;
    return spread(row + first * size, samples_in_pixel_, to, step, pixels.extent());
  }
  const std::uint16_t* values = tables_[table].data();
  for (std::int64_t i = 0; i < pixels.extent(); ++i) {
    const std::uint16_t value = values[sample_at(row, first + i * samples_in_pixel_, bits_)];
    if (size == 1) {
      to[i * step] = static_cast<std::byte>(value);
    } else {
      std::memcpy(to + 2 * i * step, &value, 2);
    }
  }
}

}  // namespace mullion::detail
