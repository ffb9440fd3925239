// A detector's input from photos of several sizes, with a plan for each photo, beside OpenCV.
#include "benchmarks/peers/letterbox.h"

#include <algorithm>
#include <stdexcept>

#include "benchmarks/harness/photo.h"
#include "benchmarks/harness/report.h"
#include "benchmarks/harness/workload.h"
#include "benchmarks/suites/suites.h"

namespace mullion::bench {

#ifdef MULLION_HAS_OPENCV
namespace {

Plan plan_letterbox(const Letterbox& job) {
  constexpr int side = Letterbox::side;
  Graph graph;
  const Value small =
      resize(graph.input("photo", job.photo.type(), job.photo.shape()), {job.height, job.width},
             job.averages ? Interpolation::box : Interpolation::linear,
             {.axes = {0, 1}, .antialias = job.averages});
  const Value square =
      pad(small,
          {{job.top(), side - job.top() - job.height}, {job.left(), side - job.left() - job.width}},
          {.axes = {0, 1}, .border = Border::constant(Letterbox::grey)});
  const Value mean = graph.constant("mean", View(Letterbox::mean.data(), {3, 1, 1}));
  const Value gain = graph.constant("gain", View(Letterbox::gain.data(), {3, 1, 1}));
  graph.output("input", (cast(transpose(square, {2, 0, 1}), DType::f32) - mean) * gain);
  return plan(graph, dense_options(job.threads));
}

std::vector<std::string> race_letterbox(const Letterbox& job, const Settings& settings) {
  const Shape shape = {3, Letterbox::side, Letterbox::side};
  Tensor input(DType::f32, shape);
  const Variant ours{"Mullion", [&] { Executor(plan_letterbox(job)).run({job.photo}, {input}); }};
  const Variant planning{"planning", [&] { const Executor executor(plan_letterbox(job)); }};
  ours.run();
  const Tensor expected = Tensor::copy_of(input.view());
  const Variants variants = opencv_letterboxes(job, input);
  for (const Variant& variant : variants) {
    std::fill_n(static_cast<float*>(input.view().mutable_data()), volume(shape), 100.0f);
    variant.run();
    // A box takes whole pixels, and INTER_AREA also parts of them.
    const double levels = mean_difference(input, expected) / Letterbox::gain[0];
    if (!(levels < 0.5)) throw std::runtime_error(variant.name + " gives another result");
  }
  const std::vector<double> times = race({ours, planning, fastest(variants)}, settings.race);
  return {format_time(times[0]), format_time(times[1]), format_time(times[2]),
          format_ratio(times[0] / times[2])};
}

}  // namespace

std::string run_letterbox(const Settings& settings) {
  keep_freed_memory();
  Table table(
      {"Photo and filter", "Threads", "Mullion", "of which planning", "OpenCV", "over OpenCV"});
  for (const auto& [height, width] :
       {std::pair{720, 1280}, {1080, 1920}, {2048, 1536}, {3000, 4000}}) {
    const Tensor photo = make_photo(height, width);
    const int longer = std::max(height, width);
    for (const bool averages : {false, true}) {
      const std::string name =
          std::to_string(width) + "x" + std::to_string(height) + (averages ? " area" : " linear");
      if (!is_chosen(settings, name)) continue;
      for (const int threads : settings.threads) {
        const Letterbox job{photo, height * Letterbox::side / longer,
                            width * Letterbox::side / longer, averages, threads};
        std::vector<std::string> cells = race_letterbox(job, settings);
        cells.insert(cells.begin(), {name, std::to_string(threads)});
        table.add(cells);
      }
    }
  }
  return table.text();
}
#else
std::string run_letterbox(const Settings& /*settings*/) {
  throw std::runtime_error("the letterbox is raced against OpenCV, which is not installed");
}
#endif

}  // namespace mullion::bench
