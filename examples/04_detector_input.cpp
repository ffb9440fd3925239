// A detector's input from photos of any size: resize, letterbox, normalise, and HWC to CHW.
//
//   example_04_detector_input [PHOTO...]
//
// Shapes are part of a graph, so each photo gets a graph and a plan of its own. That is cheap, as
// generated code does not depend on sizes and is kept. For a camera, keep the Executor instead.
#include <mullion/interop/tensor_file.h>
#include <mullion/mullion.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <iostream>

namespace ml = mullion;

namespace {

constexpr std::int64_t side = 640;
constexpr int grey = 114;
constexpr std::array<float, 3> mean = {0.485f, 0.456f, 0.406f};
constexpr std::array<float, 3> deviation = {0.229f, 0.224f, 0.225f};

// Where a photo lies in the square. A detection at row y is at (y - top) * its height / height.
struct Letterbox {
  std::int64_t top, left, height, width;
};

Letterbox fit(const ml::Shape& photo) {
  const std::int64_t longer = std::max(photo[0], photo[1]);
  const auto scaled = [&](std::int64_t extent) {
    return std::max<std::int64_t>((extent * side + longer / 2) / longer, 1);
  };
  const std::int64_t height = scaled(photo[0]);
  const std::int64_t width = scaled(photo[1]);
  return {(side - height) / 2, (side - width) / 2, height, width};
}

// `photo` is u8 or u16, and grey or RGB, with or without alpha. `input` is f32[3, side, side].
Letterbox prepare(const ml::Tensor& photo, ml::Tensor& input) {
  const Letterbox box = fit(photo.shape());
  ml::Graph graph;
  ml::Value pixels = graph.input("photo", photo.type(), photo.shape());
  if (pixels.type() == ml::DType::u16) {
    pixels = ml::cast(ml::cast(pixels, ml::DType::f32) / 257, ml::DType::u8, {.saturate = true});
  }
  pixels = ml::slice(pixels, {{0, photo.shape()[2] < 3 ? 1 : 3}});
  // These are the bytes of Pillow's Image.resize with BILINEAR, on which most models are trained.
  pixels = ml::resize(pixels, {box.height, box.width}, ml::Interpolation::linear,
                      {.axes = {0, 1}, .antialias = true});
  pixels = ml::pad(
      pixels, {{box.top, side - box.top - box.height}, {box.left, side - box.left - box.width}},
      {.axes = {0, 1}, .border = ml::Border::constant(grey)});
  const ml::Value planes = ml::cast(ml::transpose(pixels, {2, 0, 1}), ml::DType::f32);
  const ml::Value means = graph.constant("mean", ml::View(mean.data(), {3, 1, 1}));
  const ml::Value deviations = graph.constant("deviation", ml::View(deviation.data(), {3, 1, 1}));
  graph.output("input", (planes / 255 - means) / deviations);

  ml::Executor(ml::plan(graph)).run({photo}, {input});
  return box;
}

// A photo of one colour must come out as that colour, between grey bars.
bool passes_check(const ml::Shape& shape, ml::Tensor& input) {
  constexpr std::array<std::uint8_t, 4> orange = {250, 130, 20, 255};
  ml::Tensor photo(ml::DType::u8, shape);
  std::uint8_t* bytes = &photo.view<std::uint8_t>()(0, 0, 0);
  for (std::int64_t k = 0; k < ml::volume(shape); ++k) bytes[k] = orange[k % shape[2]];
  const Letterbox box = prepare(photo, input);
  const ml::View<float> found = input.view<float>();
  for (int c = 0; c < 3; ++c) {
    for (std::int64_t at = 0; at < side; ++at) {  // Along the diagonal.
      const bool inside =
          at >= box.top && at < box.top + box.height && at >= box.left && at < box.left + box.width;
      const float level = inside ? orange[shape[2] < 3 ? 0 : c] : grey;
      if (!(std::abs(found(c, at, at) - (level / 255 - mean[c]) / deviation[c]) < 1e-5f))
        return false;
    }
  }
  return true;
}

}  // namespace

int main(int argc, char** argv) try {
  ml::Tensor input(ml::DType::f32, {3, side, side});
  for (int k = 1; k < argc; ++k) {
    const ml::Tensor photo = ml::load_tensor(argv[k], {.upright = true});
    if (photo.shape().rank() != 3 || ml::volume(photo.shape()) == 0) {
      throw ml::Error(ml::ErrorCode::bad_file, "a photo must be a PNG or JPEG image");
    }
    const Letterbox box = prepare(photo, input);  // Run the detector on `input` here.
    std::cout << argv[k] << ": " << box.width << " x " << box.height << " at (" << box.left << ", "
              << box.top << ")\n";
  }
  if (argc > 1) return 0;
  for (const ml::Shape& shape : {ml::Shape{720, 1280, 3}, {1500, 1001, 4}, {90, 77, 1}}) {
    if (!passes_check(shape, input)) return 1;
  }
  return 0;
} catch (const ml::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
