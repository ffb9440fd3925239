// A camera's pipeline, from 12-bit RGGB samples to sRGB bytes: hot pixels, demosaicing, a colour
// matrix and a tone curve. It is written op by op, and the planner fuses it into tiles.
#include <mullion/mullion.h>

#include <array>
#include <cmath>
#include <cstdint>
#include <iostream>
#include <vector>

namespace ml = mullion;

namespace {

constexpr std::int64_t height = 1080;
constexpr std::int64_t width = 1920;
constexpr int white = 4095;

// In 256ths. Each row sums to 256, so grey stays grey.
constexpr std::array<std::array<int, 3>, 3> colour_matrix = {
    {{400, -120, -24}, {-60, 380, -64}, {8, -130, 378}}};

// No sample may be brighter than all four of its nearest neighbours of the same colour. Reflecting
// at the border keeps the pattern of the colours.
ml::Value without_hot_pixels(const ml::Value& raw) {
  const auto at = [&](int dy, int dx) { return ml::shift(raw, {dy, dx}, ml::Border::reflect()); };
  return ml::min(raw, ml::max(ml::max(at(-2, 0), at(2, 0)), ml::max(at(0, -2), at(0, 2))));
}

// Each colour is the mean of its nearest samples.
std::array<ml::Value, 3> demosaic(ml::Graph& graph, const ml::Value& mosaic) {
  const auto sum = [&](const std::vector<double>& weights) {
    return ml::stencil(mosaic, {3, 3}, weights, ml::Border::reflect());
  };
  const ml::Value across = sum({0, 0, 0, 1, 0, 1, 0, 0, 0}) >> 1;
  const ml::Value down = sum({0, 1, 0, 0, 0, 0, 0, 1, 0}) >> 1;
  const ml::Value sides = sum({0, 1, 0, 1, 0, 1, 0, 1, 0}) >> 2;
  const ml::Value corners = sum({1, 0, 1, 0, 0, 0, 1, 0, 1}) >> 2;
  const ml::Value red_row = ml::eq(ml::iota(graph, {height, 1}, 0, ml::DType::i32) & 1, 0);
  const ml::Value red_column = ml::eq(ml::iota(graph, {width}, 0, ml::DType::i32) & 1, 0);
  return {ml::select(red_row, ml::select(red_column, mosaic, across),
                     ml::select(red_column, down, corners)),
          ml::select(red_row ^ red_column, mosaic, sides),
          ml::select(red_row, ml::select(red_column, corners, down),
                     ml::select(red_column, across, mosaic))};
}

std::vector<std::uint8_t> srgb_curve() {
  std::vector<std::uint8_t> curve;
  for (int level = 0; level <= white; ++level) {
    const double x = static_cast<double>(level) / white;
    const double encoded = x < 0.0031308 ? 12.92 * x : 1.055 * std::pow(x, 1 / 2.4) - 0.055;
    curve.push_back(static_cast<std::uint8_t>(std::lround(255 * encoded)));
  }
  return curve;
}

}  // namespace

int main() {
  ml::Graph graph;
  const ml::Value raw = graph.input<std::uint16_t>("raw", {height, width});
  const ml::Value tones = graph.input<std::uint8_t>("tones", {white + 1});
  const auto [r, g, b] = demosaic(graph, ml::cast(without_hot_pixels(raw), ml::DType::i32));
  std::vector<ml::Value> planes;
  planes.reserve(colour_matrix.size());
  for (const std::array<int, 3>& row : colour_matrix) {
    // A level outside the table gives its nearest entry, so nothing needs to be clamped.
    planes.push_back(ml::lookup(tones, (r * row[0] + g * row[1] + b * row[2]) >> 8));
  }
  graph.output("rgb", ml::stack_along(planes, -1));
  const ml::Plan plan = ml::plan(graph);
  std::cout << plan;

  // A wall of one colour, seen by a sensor with a few hot pixels.
  constexpr std::array<int, 3> wall = {1800, 1200, 500};
  std::vector<std::uint16_t> samples(height * width);
  for (std::int64_t k = 0; k < height * width; ++k) {
    samples[k] = k % 10'007 == 5000 ? white : wall[k / width % 2 + k % 2];
  }
  std::vector<std::uint8_t> curve = srgb_curve();
  ml::Tensor rgb = plan.allocate("rgb");
  ml::Executor(plan).run(
      {ml::View(samples.data(), {height, width}), ml::View(curve.data(), {white + 1})}, {rgb});

  const ml::View<std::uint8_t> view = rgb.view<std::uint8_t>();
  for (int c = 0; c < 3; ++c) {
    const std::array<int, 3>& row = colour_matrix[c];
    const std::uint8_t expected =
        curve[(wall[0] * row[0] + wall[1] * row[1] + wall[2] * row[2]) / 256];
    for (std::int64_t k = 0; k < height * width; ++k) {
      if (view(k / width, k % width, c) != expected) return 1;
    }
  }
  return 0;
}
