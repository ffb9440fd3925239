// Runs an opaque network on fixed tiles of a large image. Too small a halo would leave seams
// between the tiles; checked mode says so instead.
#include <mullion/mullion.h>

#include <cstdint>
#include <iostream>
#include <vector>

namespace ml = mullion;

constexpr std::int64_t tile = 16;

// Stands for a network that sees 2 pixels each way. It knows nothing of Mullion.
void network(float* out, std::int64_t out_pitch, const float* in, std::int64_t in_pitch) {
  for (std::int64_t y = 0; y < tile; ++y) {
    for (std::int64_t x = 0; x < tile; ++x) {
      float sum = 0;
      for (int tap = 0; tap < 25; ++tap) sum += in[(y + tap / 5 - 2) * in_pitch + x + tap % 5 - 2];
      out[y * out_pitch + x] = sum;
    }
  }
}

void run_network(ml::View<float> out, ml::View<const float> in) {
  network(out.data(), out.strides()[0], &in(out.box()[0].lo, out.box()[1].lo), in.strides()[0]);
}

std::vector<float> infer(std::int64_t halo, const ml::PlanOptions& options) {
  const ml::Shape shape = {40, 70};  // Not whole tiles: the last ones overrun, safely.
  ml::Graph graph;
  const ml::Value image = graph.input<float>("image", shape);
  const ml::AccessWindow window = ml::relative({{-halo, halo}, {-halo, halo}});
  graph.output(ml::apply<float>("network", ml::reads(image, window, ml::Border::reflect()),
                                run_network, {.step = {tile, tile}, .max_tile = {tile, tile}}));
  std::vector<float> ones(ml::volume(shape), 1);
  std::vector<float> result(ones.size());
  ml::Executor(ml::plan(graph, options))
      .run({ml::View(ones.data(), shape)}, {ml::View(result.data(), shape)});
  return result;
}

int main() {
  for (const float sum : infer(2, {.checked = true})) {
    if (sum != 25) return 1;
  }
  try {
    infer(1, {.checked = true});
  } catch (const ml::Error& error) {
    std::cout << "With a halo of 1: " << error.what() << "\n";
    return error.code() == ml::ErrorCode::kernel_fault ? 0 : 1;
  }
  return 1;
}
