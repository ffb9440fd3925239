// The geometry of a U-Net with unpadded convolutions, from its windows alone: what is valid of a
// 572x572 input, and how much each skip connection is cropped. No graph and no data are needed.
#include <mullion/mullion.h>

#include <cstdint>
#include <iostream>
#include <vector>

namespace ml = mullion;

// What is valid in a layer of this shape, which reads `input` through `window` on both axes.
ml::Region layer(const ml::Region& input, const ml::Shape& shape, const ml::AxisWindow& window) {
  return ml::valid_region(shape, ml::ExecutionWindow(ml::box_of(shape)), input, {{window, window}});
}

ml::Region convolve_twice(const ml::Region& input) {
  const ml::AxisWindow three = ml::AxisWindow::relative(-1, 1);
  return layer(layer(input, input.shape(), three), input.shape(), three);
}

ml::Interval valid_rows(const ml::Region& region) { return region.boxes().at(0)[0]; }

// One level of the U and all below it. Adds the crops, from the deepest up.
ml::Region unet(const ml::Region& input, int depth, std::vector<std::int64_t>& crops) {
  ml::Region skip = convolve_twice(input);
  if (depth == 0) return skip;
  // Pooling pairs pixels from the first valid one, and upsampling puts them back there.
  const std::int64_t phase = valid_rows(skip).lo % 2;
  const std::int64_t half = skip.shape()[0] / 2;
  const ml::Region pooled = layer(skip, {half, half}, {.scale = 2, .offset = phase, .size = 2});
  const ml::Region below = unet(pooled, depth - 1, crops);
  const ml::Region joined = skip & layer(below, skip.shape(), {.offset = -phase, .divisor = 2});
  crops.push_back(valid_rows(joined).lo - valid_rows(skip).lo);
  std::cout << "A skip connection of " << valid_rows(skip).extent() << " is cropped by "
            << crops.back() << " on each side\n";
  return convolve_twice(joined);
}

int main() {
  std::vector<std::int64_t> crops;
  const ml::Region output = unet(ml::Region::all({572, 572}), 4, crops);
  std::cout << "The output is valid in " << output << "\n";
  return valid_rows(output).extent() == 388 && crops == std::vector<std::int64_t>{4, 16, 40, 88}
             ? 0
             : 1;
}
