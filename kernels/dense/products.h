// The register tiles of convolutions and matrix products, for each instruction set.
//
// A tile holds a few pixels by a few vectors of output channels. For each row of packed weights it
// loads the row once, and adds its product with one input element for each pixel. So a sum is taken
// in the order of the rows, wherever its pixel falls, and a stride or a dilation is only an
// address. In a depthwise tile the input elements are vectors too, since each channel reads its
// own.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <span>

#include "mullion/core/type.h"

namespace mullion::detail {

// In elements, from one pixel to the next.
struct SheetSteps {
  std::int64_t row = 0;
  std::int64_t column = 0;
};

// Rows of weights that follow each other, and meet input elements that do so too. In a depthwise
// tile they meet pixels that follow each other.
struct TapRun {
  std::int64_t input;  // From a pixel's first element.
  std::int64_t row;
  std::int64_t length;
};

// Results are low > x ? low : x, and then high < x ? high : x.
struct ResultBounds {
  float low = -std::numeric_limits<float>::infinity();
  float high = std::numeric_limits<float>::infinity();

  friend bool operator==(const ResultBounds&, const ResultBounds&) = default;
};

// One block of output channels, for rows by columns of pixels.
struct Products {
  std::int64_t rows = 1;
  std::int64_t columns = 1;
  const std::byte* in = nullptr;
  SheetSteps in_steps;
  std::byte* out = nullptr;
  SheetSteps out_steps;
  std::int64_t channels = 0;           // A row of weights has as many, in whole vectors.
  const std::byte* weights = nullptr;  // Row 0 is the bias.
  std::span<const TapRun> runs;
  bool resumes = false;  // The sums start from what `out` holds, and not from the bias.
  const ResultBounds* bounds = nullptr;
  std::span<const std::byte> upcoming;  // Weights to fetch meanwhile.
};

struct ProductLoops {
  void (*run)(const Products&) = nullptr;
  int lanes = 1;
  int most_vectors = 1;  // Of a block.
  int run_length = 0;    // The one length that its runs may have, or 0 for any.
};

// Every tile's number of pixels divides this.
inline constexpr std::int64_t whole_tiles = 24;

inline constexpr int most_tap_axes = 3;

// One row of a few planes of outputs. The tile is the other way round: its vectors hold columns,
// and it is the weights that are loaded one at a time. Steps are in elements.
struct PlaneProducts {
  struct Sum {
    std::int64_t count = 1;
    std::int64_t in_step = 0;
    std::int64_t weights_step = 0;
  };

  std::int64_t columns = 0;
  std::int64_t outputs = 0;
  std::int64_t out_step = 0;  // From one output to the next, like the next.
  std::int64_t weights_step = 0;
  std::array<Sum, most_tap_axes + 1> sums = {};  // Over the taps, and last over the channels.
  const float* in = nullptr;
  const float* weights = nullptr;
  const float* bias = nullptr;  // If there is one.
  float* out = nullptr;
};

struct PlaneLoops {
  void (*run)(const PlaneProducts&) = nullptr;
  int lanes = 1;
};

PlaneLoops plane_loops();
ProductLoops dense_loops(DType type);
// Of f32, for `taps` neighbouring taps in a row, and outputs that lie `stride` pixels apart.
ProductLoops depthwise_loops(std::int64_t taps, std::int64_t stride);

}  // namespace mullion::detail
