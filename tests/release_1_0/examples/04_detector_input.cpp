// What a detector needs of a camera frame: resize, letterbox, normalise, and HWC to CHW.
#include <mullion/mullion.h>

#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <iostream>
#include <vector>

namespace ml = mullion;

int main() {
  constexpr std::array<float, 3> mean = {0.485f, 0.456f, 0.406f};
  constexpr std::array<float, 3> deviation = {0.229f, 0.224f, 0.225f};
  constexpr float grey = 114;

  ml::Graph graph;
  const ml::Value frame = graph.input<std::uint8_t>("frame", {720, 1280, 3});
  const ml::Value small = ml::resize(ml::cast(frame, ml::DType::f32), {360, 640},
                                     ml::Interpolation::linear, {.axes = {0, 1}});
  const ml::Value square =
      ml::pad(small, {{140, 140}}, {.axes = {0}, .border = ml::Border::constant(grey)});
  const ml::Value planes = ml::transpose(square, {2, 0, 1});
  const ml::Value means = graph.constant("mean", ml::View(mean.data(), {3, 1, 1}));
  const ml::Value deviations = graph.constant("deviation", ml::View(deviation.data(), {3, 1, 1}));
  graph.output("input", (planes / 255 - means) / deviations);

  const ml::Plan plan = ml::plan(graph);
  std::cout << plan;

  constexpr std::array<std::uint8_t, 3> orange = {250, 130, 20};
  std::vector<std::uint8_t> pixels(std::size_t{720} * 1280 * 3);
  for (std::size_t k = 0; k < pixels.size(); ++k) pixels[k] = orange[k % 3];
  ml::Tensor input = plan.allocate("input");
  ml::Executor(plan).run({ml::View(pixels.data(), frame.shape())}, {input});

  // Rows [140, 500) hold the picture, and the others the grey bars.
  for (int channel = 0; channel < 3; ++channel) {
    for (const int row : {0, 139, 140, 499, 500, 639}) {
      const float level = row >= 140 && row < 500 ? static_cast<float>(orange[channel]) : grey;
      const float expected = (level / 255 - mean[channel]) / deviation[channel];
      if (!(std::abs(input.view<float>()(channel, row, 320) - expected) < 1e-5f)) return 1;
    }
  }
  return 0;
}
