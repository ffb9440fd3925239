// A detector's input: a photo is resized to fit a square, centred on grey, normalised, and made
// planar.
#pragma once

#include <array>
#include <cstdint>

#include "benchmarks/harness/race.h"
#include "mullion/mullion.h"

namespace mullion::bench {

struct Letterbox {
  static constexpr int side = 640;
  static constexpr int grey = 114;
  static constexpr std::array<float, 3> mean = {123.7f, 116.3f, 103.5f};
  static constexpr std::array<float, 3> gain = {0.0171f, 0.0175f, 0.0174f};

  int top() const { return (side - height) / 2; }
  int left() const { return (side - width) / 2; }

  const Tensor& photo;
  int height;  // Once it is resized.
  int width;
  bool averages;  // Over each output's area. Otherwise it interpolates between two inputs.
  int threads;
};

// Each writes f32[3, side, side]. Only with MULLION_HAS_OPENCV.
Variants opencv_letterboxes(const Letterbox& job, Tensor& input);

}  // namespace mullion::bench
