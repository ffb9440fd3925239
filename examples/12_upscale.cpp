// Upscales a photo file of any size with a super-resolution network, in little memory and without
// seams. The model takes f32[1, 3, H, W] of RGB, or f32[1, 1, H, W] of luminance, from 0 to 1.
//
//   example_12_upscale MODEL.onnx PHOTO RESULT
//
// Without arguments it checks itself on the two models in models/. Each is a Pad, a Conv and a
// DepthToSpace, with weights that double an image by linear interpolation.
#include <mullion/interop/file_streams.h>
#include <mullion/interop/onnx.h>
#include <mullion/mullion.h>

#include <cstdint>
#include <filesystem>
#include <iostream>
#include <stdexcept>
#include <vector>

namespace ml = mullion;
using Path = std::filesystem::path;

ml::Value channels(const ml::Value& x, std::int64_t first, std::int64_t count = 1) {
  return ml::slice(x, {{first, first + count}}, {1});
}

ml::Value stretched(const ml::Value& x, const ml::Value& like) {
  return ml::resize(x, {like.shape()[2], like.shape()[3]}, ml::Interpolation::cubic);
}

// `colour` is grey or RGB. A network for luminance leaves the hue to a plain resize.
ml::Value through_network(const Path& model, const ml::Value& colour) {
  const std::vector<ml::OnnxInput> inputs = ml::onnx_inputs(model);
  if (inputs.size() != 1 || !inputs[0].shape || inputs[0].shape->rank() != 4) {
    throw std::runtime_error("the model must take one tensor of [1, channels, height, width]");
  }
  const auto network = [&](const ml::Value& x) { return ml::apply_onnx(model, {x})[0]; };
  const ml::Shape shape = colour.shape();
  if ((*inputs[0].shape)[1] != 1) return network(ml::broadcast(colour, {1, 3, shape[2], shape[3]}));
  if (shape[1] == 1) return network(colour);
  const ml::Value luminance =
      channels(colour, 0) * 0.299 + channels(colour, 1) * 0.587 + channels(colour, 2) * 0.114;
  const ml::Value sharp = network(luminance);
  return sharp + stretched(colour - luminance, sharp);
}

// From an image of u8 or u16 to another, both [height, width, channels].
ml::Value upscaled(const Path& model, const ml::Value& photo) {
  const ml::DType dtype = photo.type().dtype;
  const double white = dtype == ml::DType::u8 ? 255 : 65535;
  const ml::Shape shape = photo.shape();
  const ml::Value planes =
      ml::reshape(ml::transpose(photo, {2, 0, 1}), {1, -1, shape[0], shape[1]});
  const ml::Value x = ml::cast(planes, ml::DType::f32) / white;
  const std::int64_t colours = shape[2] < 3 ? 1 : 3;
  ml::Value y = through_network(model, channels(x, 0, colours));
  if (y.shape().rank() != 4) throw std::runtime_error("the model does not give an image");
  if (shape[2] > colours) y = ml::concat({y, stretched(channels(x, colours), y)}, 1);  // Alpha.
  const ml::Value levels = ml::cast(y * white, dtype, {.saturate = true});
  return ml::transpose(ml::reshape(levels, {-1, y.shape()[2], y.shape()[3]}), {1, 2, 0});
}

void upscale(const Path& model, const Path& from, const Path& to) {
  ml::FileSource source(from, {.upright = true});
  const ml::StreamFormat format = source.format();
  const bool is_image = format.type == ml::DType::u8 || format.type == ml::DType::u16;
  if (!is_image || format.shape.rank() != 3 || format.shape[2] > 4) {
    throw std::runtime_error("the photo must have 1 to 4 channels of 8 or 16 bits");
  }
  ml::Graph graph;
  const ml::Value result =
      graph.output("result", upscaled(model, graph.input("photo", format.type, format.shape)));
  ml::FileSink sink(to, result.type(), result.shape());
  const ml::StreamReport report =
      ml::stream(ml::plan(graph), {{"photo", &source}}, {{"result", &sink}});
  sink.commit();
  std::cout << "Wrote " << result.shape() << " in " << (report.memory_bytes >> 10) << " KiB\n";
}

// A ramp stays a ramp, with half the slope.
bool doubles_a_ramp(const Path& model) {
  ml::Tensor photo(ml::DType::u8, {20, 30, 3});
  std::uint8_t* next = photo.view<std::uint8_t>().data();
  for (int k = 0; k < 20 * 30 * 3; ++k) next[k] = 4 * (k / 90) + 4 * (k / 3 % 30) + 20 * (k % 3);
  ml::save_tensor("ramp.png", photo.view());
  upscale(model, "ramp.png", "ramp_doubled.png");
  const ml::Tensor result = ml::load_tensor("ramp_doubled.png", ml::DType::u8, {40, 60, 3});
  for (int y = 1; y < 39; ++y) {
    for (int x = 1; x < 59; ++x) {
      for (int c = 0; c < 3; ++c) {
        if (result.view<std::uint8_t>()(y, x, c) != 2 * y + 2 * x - 2 + 20 * c) return false;
      }
    }
  }
  return true;
}

int main(int argc, char** argv) try {
  if (argc == 1) {
    const Path models = EXAMPLE_MODELS;
    const bool right = doubles_a_ramp(models / "double_rgb.onnx") &&
                       doubles_a_ramp(models / "double_luminance.onnx");
    return right ? 0 : 1;
  }
  if (argc != 4) throw std::runtime_error("usage: example_12_upscale MODEL.onnx PHOTO RESULT");
  upscale(argv[1], argv[2], argv[3]);
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
