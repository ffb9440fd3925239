// Letterboxes and sharpens a photo, and shows how the engine plans and runs that.
//
//   mullion_demo OUT.png [PHOTO]
#include <algorithm>
#include <cmath>
#include <cstdint>
#include <iostream>
#include <vector>

#include "mullion/interop/tensor_file.h"
#include "mullion/mullion.h"

namespace ml = mullion;

namespace {

// Rings that get finer outwards, over a wash of colour. Sharpening shows well on them.
ml::Tensor test_pattern() {
  constexpr int height = 720;
  constexpr int width = 1280;
  ml::Tensor image(ml::DType::u8, {height, width, 3});
  const ml::View<std::uint8_t> pixels = image.view<std::uint8_t>();
  for (int y = 0; y < height; ++y) {
    for (int x = 0; x < width; ++x) {
      const double radius = std::hypot(x - width / 2.0, y - height / 2.0);
      const double ring = 0.75 + 0.25 * std::cos(radius * radius / 1500);
      pixels(y, x, 0) = static_cast<std::uint8_t>(ring * 255 * x / width);
      pixels(y, x, 1) = static_cast<std::uint8_t>(ring * 255 * y / height);
      pixels(y, x, 2) = static_cast<std::uint8_t>(ring * 255 * (width - x) / width);
    }
  }
  return image;
}

// Scales the longer side to `side`, applies an unsharp mask, and centres the result on grey.
ml::Graph letterbox_and_sharpen(const ml::Type& type, const ml::Shape& shape, std::int64_t side) {
  const std::int64_t longer = std::max(shape[0], shape[1]);
  const std::int64_t height = std::max<std::int64_t>(shape[0] * side / longer, 1);
  const std::int64_t width = std::max<std::int64_t>(shape[1] * side / longer, 1);
  const std::vector<double> bell = {0.0625, 0.25, 0.375, 0.25, 0.0625};
  const ml::Border reflect = ml::Border::reflect();

  ml::Graph graph;
  ml::Value photo = graph.input("photo", type, shape);
  if (shape[2] % 2 == 0) photo = ml::slice(photo, {{0, shape[2] - 1}}).named("opaque");
  const ml::Value small = ml::resize(photo, {height, width}, ml::Interpolation::cubic,
                                     {.axes = {0, 1}, .antialias = true})
                              .named("small");
  ml::Value fitted = ml::cast(small, ml::DType::f32).named("fitted");
  if (type.dtype == ml::DType::u16) fitted = (fitted / 257).named("scaled");
  const ml::Value across = ml::stencil(fitted, {5}, bell, reflect, {.axes = {1}}).named("across");
  const ml::Value blurred = ml::stencil(across, {5}, bell, reflect, {.axes = {0}}).named("blurred");
  const ml::Value boost = ((fitted - blurred).named("detail") * 1.5).named("boost");
  const ml::Value sharp = (fitted + boost).named("sharp");
  const ml::Value bytes = ml::cast(sharp, ml::DType::u8, {.saturate = true}).named("bytes");
  const std::int64_t top = (side - height) / 2;
  const std::int64_t left = (side - width) / 2;
  graph.output("boxed", ml::pad(bytes, {{top, side - height - top}, {left, side - width - left}},
                                {.axes = {0, 1}, .border = ml::Border::constant(114)}));
  return graph;
}

void demonstrate(const char* destination, const ml::Tensor& photo) {
  const ml::Graph graph = letterbox_and_sharpen(photo.type(), photo.shape(), 1024);
  std::vector<ml::Plan> plans;
  for (const ml::Strategy strategy : {ml::Strategy::stepwise, ml::Strategy::aliased,
                                      ml::Strategy::fused, ml::Strategy::automatic}) {
    plans.push_back(ml::plan(graph, {.schedule = {strategy}, .layout = ml::Layout::dense}));
  }
  const ml::Plan& plan = plans.back();
  ml::Tensor boxed = plan.allocate("boxed");
  ml::Executor(plan).run({photo}, {boxed});
  ml::save_tensor(destination, boxed.view());
  std::cout << plan << '\n' << ml::measure(plans) << "\nWrote " << destination << '\n';
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2 && argc != 3) {
    std::cerr << "usage: mullion_demo OUT.png [PHOTO]\n";
    return 2;
  }
  try {
    const ml::Tensor photo =
        argc == 3 ? ml::load_tensor(argv[2], {.upright = true}) : test_pattern();
    if (photo.shape().rank() != 3 || ml::volume(photo.shape()) == 0) {
      throw ml::Error(ml::ErrorCode::bad_file, "the photo must be a PNG or JPEG image");
    }
    demonstrate(argv[1], photo);
  } catch (const ml::Error& error) {
    std::cerr << "mullion_demo: " << error.what() << '\n';
    return 1;
  }
}
