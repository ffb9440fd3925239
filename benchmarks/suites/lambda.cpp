// What the engine costs a user's own kernel: a chain of three 3x3 stencils, written as plain loops,
// beside the same loops tiled and threaded by hand. The hand-written form has no border to handle,
// and leaves out the three outermost pixels; Mullion's computes them too.
#include <tbb/enumerable_thread_specific.h>
#include <tbb/global_control.h>
#include <tbb/parallel_for.h>

#include <cmath>
#include <memory>
#include <stdexcept>

#include "benchmarks/harness/report.h"
#include "benchmarks/harness/workload.h"
#include "benchmarks/suites/suites.h"

namespace mullion::bench {
namespace {

constexpr std::int64_t image_height = 2160;
constexpr std::int64_t image_width = 3840;
const Box interior = {{3, image_height - 3}, {3, image_width - 3}};

// Stands in for a View in the hand-written form.
template <class T>
struct Plane {
  T* corner;
  std::int64_t pitch;
  std::int64_t top = 0;
  std::int64_t left = 0;

  T& operator()(std::int64_t y, std::int64_t x) const {
    return corner[(y - top) * pitch + (x - left)];
  }
};

// The two ways in which people write the loops.
struct ByElement {
  static constexpr const char* name = "in(y, x)";

  static void smooth(auto out, auto in, Interval rows, Interval columns) {
    for (std::int64_t y = rows.lo; y < rows.hi; ++y) {
      for (std::int64_t x = columns.lo; x < columns.hi; ++x) {
        const float above = in(y - 1, x - 1) + 2 * in(y - 1, x) + in(y - 1, x + 1);
        const float level = in(y, x - 1) + 2 * in(y, x) + in(y, x + 1);
        const float below = in(y + 1, x - 1) + 2 * in(y + 1, x) + in(y + 1, x + 1);
        out(y, x) = (above + 2 * level + below) / 16;
      }
    }
  }
};

struct ByRow {
  static constexpr const char* name = "row pointers";

  static void smooth(auto out, auto in, Interval rows, Interval columns) {
    const std::int64_t count = columns.extent();
    for (std::int64_t y = rows.lo; y < rows.hi; ++y) {
      const float* above = &in(y - 1, columns.lo);
      const float* level = &in(y, columns.lo);
      const float* below = &in(y + 1, columns.lo);
      float* to = &out(y, columns.lo);
      for (std::int64_t x = 0; x < count; ++x) {
        const auto across = [x](const float* row) { return row[x - 1] + 2 * row[x] + row[x + 1]; };
        to[x] = (across(above) + 2 * across(level) + across(below)) / 16;
      }
    }
  }
};

template <class Loops>
Graph smooth_thrice() {
  Graph graph;
  Value x = graph.input<float>("x", {image_height, image_width});
  for (int stage = 0; stage < 3; ++stage) {
    x = apply<float>("smooth", reads(x, relative({{-1, 1}, {-1, 1}}), Border::edge()),
                     [](const View<float>& out, const View<const float>& in) {
                       Loops::smooth(out, in, out.box()[0], out.box()[1]);
                     });
  }
  graph.output("y", x);
  return graph;
}

Interval widened(Interval span, int by) { return {span.lo - by, span.hi + by}; }

// `scratch` holds two planes of the tile and its halo.
template <class Loops>
void smooth_tile(const Workload& workload, Interval rows, Interval columns, float* scratch) {
  const std::int64_t pitch = columns.extent() + 4;
  const Plane<float> once = {scratch, pitch, rows.lo - 2, columns.lo - 2};
  const Plane<float> twice = {scratch + (rows.extent() + 4) * pitch, pitch, once.top, once.left};
  const Plane<const float> in = {workload.in<float>(), image_width};
  Loops::smooth(once, in, widened(rows, 2), widened(columns, 2));
  Loops::smooth(twice, once, widened(rows, 1), widened(columns, 1));
  Loops::smooth(Plane<float>{workload.out<float>(), image_width}, twice, rows, columns);
}

template <class Loops>
Variant tiled_by_hand(const Workload& workload, std::int64_t height, std::int64_t width) {
  const auto scratch = std::make_shared<tbb::enumerable_thread_specific<std::vector<float>>>(
      std::vector<float>(2 * (height + 4) * (width + 4)));
  const auto run_band = [=, &workload](std::int64_t y) {
    float* memory = scratch->local().data();
    for (std::int64_t x = interior[1].lo; x < interior[1].hi; x += width) {
      smooth_tile<Loops>(workload, intersect({y, y + height}, interior[0]),
                         intersect({x, x + width}, interior[1]), memory);
    }
  };
  return {std::to_string(height) + "x" + std::to_string(width),
          [=] { tbb::parallel_for(interior[0].lo, interior[0].hi, height, run_band); }};
}

void require_same_interior(const Workload& workload, const Variants& variants) {
  const View<float> found(workload.out<float>(), {image_height, image_width});
  workload.runner(workload.plan()).run();
  const Tensor result = Tensor::copy_of(found);
  const View<const float> expected = result.view<float>();
  for (const Variant& variant : variants) {
    std::fill_n(found.data(), image_height * image_width, NAN);
    variant.run();
    for (std::int64_t y = interior[0].lo; y < interior[0].hi; ++y) {
      for (std::int64_t x = interior[1].lo; x < interior[1].hi; ++x) {
        if (std::abs(found(y, x) - expected(y, x)) <= 1e-6f) continue;
        throw std::runtime_error("tiles of " + variant.name + " disagree with Mullion");
      }
    }
  }
}

template <class Loops>
void race_by_hand(int threads, const RaceOptions& options, Table& table) {
  const Workload workload("lambda", smooth_thrice<Loops>(), threads);
  const Variants variants = {tiled_by_hand<Loops>(workload, 16, 256),
                             tiled_by_hand<Loops>(workload, 32, 1024),
                             tiled_by_hand<Loops>(workload, 12, image_width),
                             tiled_by_hand<Loops>(workload, 48, image_width)};
  require_same_interior(workload, variants);
  const Variant best = fastest(variants);
  const std::vector<double> times = race({workload.runner(workload.plan()), best}, options);
  table.add({Loops::name, std::to_string(threads), format_time(times[0]), format_time(times[1]),
             best.name, format_ratio(times[0] / times[1])});
}

}  // namespace

std::string run_lambda(const Settings& settings) {
  Table table({"Loops use", "Threads", "Mullion", "By hand", "Its tiles", "Mullion over hand"});
  for (const int threads : settings.threads) {
    const tbb::global_control limit(tbb::global_control::max_allowed_parallelism, threads);
    race_by_hand<ByElement>(threads, settings.race, table);
    race_by_hand<ByRow>(threads, settings.race, table);
  }
  return table.text();
}

}  // namespace mullion::bench
