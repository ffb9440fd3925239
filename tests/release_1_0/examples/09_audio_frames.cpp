// Frames 30 seconds of 16 kHz audio for a spectrogram: reflected by 200, 400 samples every 160.
#include <mullion/mullion.h>

#include <cstdint>
#include <cstdlib>
#include <iostream>
#include <numeric>
#include <vector>

namespace ml = mullion;

int main() {
  constexpr std::int64_t samples = 480'000;

  ml::Graph graph;
  const ml::Value audio = graph.input<float>("audio", {samples});
  const ml::Value centred = ml::pad(audio, {{200, 200}}, {.border = ml::Border::reflect()});
  graph.output("frames", ml::frame(centred, 400, 160));

  // The two moves compose into one, so the padded signal is never stored.
  const ml::Plan plan = ml::plan(graph);
  std::cout << plan;

  std::vector<float> signal(samples);
  std::iota(signal.begin(), signal.end(), 0.0f);
  ml::Tensor frames = plan.allocate("frames");
  ml::Executor(plan).run({ml::View(signal.data(), {samples})}, {frames});

  if (frames.shape() != ml::Shape{3001, 400}) return 1;
  const ml::View<float> view = frames.view<float>();
  for (const std::int64_t frame : view.box()[0]) {
    for (const std::int64_t k : view.box()[1]) {
      const std::int64_t from_start = std::abs(160 * frame + k - 200);
      const std::int64_t source = samples - 1 - std::abs(samples - 1 - from_start);
      if (view(frame, k) != signal[source]) return 1;
    }
  }
  return 0;
}
