// The workloads in Halide, each with the best schedules that a search by hand found.
#include <cstdlib>
#include <map>
#include <set>

#include "benchmarks/peers/halide_pipeline.h"
#include "mullion/core/detail/text.h"
#include "mullion/scheduler/measure/race.h"

namespace mullion::bench {
namespace {

namespace borders = Halide::BoundaryConditions;
using Halide::Expr;
using Halide::Float;
using Halide::Func;
using Halide::likely;
using Halide::RDom;
using Halide::Tuple;
using Halide::UInt;

constexpr int height = frame_height;
constexpr int width = frame_width;
const Halide::Var x, y, z, c, k, xo, xi, yo, yi, unrolled, task;

using Pipelines = std::vector<HalidePipeline>;

template <class Define>
Pipelines for_each_choice(const char* label, std::initializer_list<int> choices, Define define) {
  Pipelines pipelines;
  for (const int choice : choices) {
    pipelines.push_back(define(choice).named(detail::text(label, ' ', choice)));
  }
  return pipelines;
}

// Adds a choice of lanes. A CPU with wider vectors than eight floats is not always faster with
// them.
template <class Define>
Pipelines for_each_width(const char* label, std::initializer_list<int> choices, Define define) {
  Pipelines pipelines;
  for (const int lanes : std::set{8, Halide::get_host_target().natural_vector_size<float>()}) {
    for (const int choice : choices) {
      pipelines.push_back(
          define(choice, lanes).named(detail::text(label, ' ', choice, ", lanes ", lanes)));
    }
  }
  return pipelines;
}

Pipelines pad_nchw(const Workload& work) {
  const auto start = [&] {
    return HalidePipeline(work, Float(32), {256, 256, 64}, {258, 258, 64});
  };
  Pipelines pipelines = for_each_choice("mirror_interior, lanes", {4, 8}, [&](int lanes) {
    HalidePipeline p = start();
    p.out(x, y, c) = borders::mirror_interior(p.in, {{0, 256}, {0, 256}})(x - 1, y - 1, c);
    p.out.vectorize(x, lanes).parallel(c, 4);
    return p;
  });
  HalidePipeline p = start();
  const Expr row = clamp(Halide::cast<int>(255 - abs(255 - Halide::cast<int>(abs(y - 1)))), 0, 255);
  const RDom column(0, 256);
  const RDom side(0, 2);
  p.out(x, y, c) = Halide::undef<float>();
  p.out(column + 1, y, c) = p.in(column, row, c);
  p.out(side * 257, y, c) = p.in(1 + side * 253, row, c);
  p.out.update(0).vectorize(column, 8).parallel(c, 4);
  p.out.update(1).unroll(side).parallel(c, 4);
  pipelines.push_back(p.named("interior, then sides"));
  return pipelines;
}

Pipelines pad_image(const Workload& work) {
  constexpr int bytes = width * 3;
  HalidePipeline p(work, UInt(8), {bytes, height}, {bytes + 96, height + 32});
  const Expr row = clamp(y - 16, 0, height - 1);
  p.out(x, y) = select(x < 48, p.in(x % 3, row), x >= 48 + bytes, p.in(bytes - 3 + x % 3, row),
                       likely(p.in(clamp(likely(x - 48), 0, bytes - 1), row)));
  p.out.vectorize(x, 16).parallel(y, 137);
  return {p.named("flat rows")};
}

Pipelines align_rows(const Workload& work) {
  const auto start = [&] { return HalidePipeline(work, UInt(16), {30, 65536}, {32, 65536}); };
  const Expr zero = Halide::cast<std::uint16_t>(0);
  Pipelines pipelines = for_each_choice("constant_exterior, lanes", {2, 16, 32}, [&](int lanes) {
    HalidePipeline p = start();
    p.out(x, y) = borders::constant_exterior(p.in, zero, {{0, 30}})(x, y);
    p.out.vectorize(x, lanes).unroll(x).parallel(y, 4096);
    return p;
  });
  HalidePipeline p = start();
  const RDom column(0, 30);
  Func row;
  row(x, y) = zero;
  row(column, y) = p.in(column, y);
  p.out(x, y) = row(x, y);
  p.out.vectorize(x, 32).split(y, yo, yi, 4096).parallel(yo);
  row.compute_at(p.out, yi).store_in(Halide::MemoryType::Register).vectorize(x, 32);
  row.update().vectorize(column);
  pipelines.push_back(p.named("row in registers"));
  return pipelines;
}

Pipelines split_qkv(const Workload& work) {
  HalidePipeline p(work, Float(32), {2304, 4096}, {768, 4096});
  p.out(x, y) = Tuple(p.in(x, y), p.in(x + 768, y), p.in(x + 1536, y));
  p.out.vectorize(x, 16).parallel(y, 256);
  return {p.named("one pass")};
}

Pipelines split_channels(const Workload& work) {
  return for_each_choice("one pass, lanes", {16, 32, 64}, [&](int lanes) {
    HalidePipeline p(work, UInt(8), {1920 * 1080 * 3}, {1920 * 1080});
    p.out(x) = Tuple(p.in(3 * x), p.in(3 * x + 1), p.in(3 * x + 2));
    p.out.split(x, xo, xi, 1920 * 60).vectorize(xi, lanes).parallel(xo);
    return p;
  });
}

Pipelines focus(const Workload& work) {
  return for_each_width("slices at depth", {0, 1}, [&](int depth, int lanes) {
    HalidePipeline p(work, Float(32), {640, 640, 3}, {320, 320, 3, 4});
    p.out(x, y, c, k) = p.in(2 * x + k / 2, 2 * y + k % 2, c);
    p.out.reorder(depth == 0 ? k : x, depth == 0 ? x : k, y, c);
    p.out.unroll(k).vectorize(x, lanes).split(y, yo, yi, 80).fuse(yo, c, task).parallel(task);
    return p;
  });
}

Pipelines swin_shift(const Workload& work) {
  HalidePipeline p(work, Float(32), {96, 56, 56, 8}, {96, 7, 7, 8, 8, 8});
  p.out(c, xi, yi, xo, yo, k) = p.in(c, (xo * 7 + xi + 3) % 56, (yo * 7 + yi + 3) % 56, k);
  p.out.vectorize(c, 8).unroll(c).parallel(k);
  return {p.named("one pass")};
}

Pipelines pad_cast_chw(const Workload& work) {
  return for_each_choice("channels at depth", {0, 1}, [&](int depth) {
    HalidePipeline p(work, UInt(8), {3, 1920, 1080}, {1920, 1920, 3});
    const Func boxed = borders::constant_exterior(p.in, Halide::cast<std::uint8_t>(114),
                                                  {{Expr(), Expr()}, {Expr(), Expr()}, {0, 1080}});
    p.out(x, y, c) = Halide::cast<float>(boxed(c, x, y - 420)) * (1.f / 255);
    p.out.reorder(depth == 0 ? c : x, depth == 0 ? x : c, y);
    p.out.unroll(c).vectorize(x, 16).parallel(y, 60);
    return p;
  });
}

// Slides `producer` down bands of the image, and computes `rows` rows of `out` together.
void slide_down_bands(Func out, Func producer, int rows, int lanes) {
  out.tile(x, y, xo, yo, xi, yi, width, 120).split(yi, yi, unrolled, rows).vectorize(xi, lanes);
  out.reorder(unrolled, xi, yi, xo, yo).unroll(unrolled).parallel(yo);
  producer.store_at(out, xo).compute_at(out, yi).align_storage(x, 16).vectorize(x, lanes);
}

Pipelines unsharp(const Workload& work) {
  const auto blur = [](auto at) -> Expr {
    return (at(-2) + at(2)) * (1.f / 16) + (at(-1) + at(1)) * (4.f / 16) + at(0) * (6.f / 16);
  };
  return for_each_width("sliding, rows", {2, 4}, [&](int rows, int lanes) {
    HalidePipeline p(work, Float(32), {width, height}, {width, height});
    const Func mirrored = borders::mirror_interior(p.in, {{0, width}, {0, height}});
    Func across;
    across(x, y) = blur([&](int dx) -> Expr { return mirrored(x + dx, y); });
    const Expr blurred = blur([&](int dy) -> Expr { return across(x, y + dy); });
    p.out(x, y) = p.in(x, y) + 1.5f * (p.in(x, y) - blurred);
    slide_down_bands(p.out, across, rows, lanes);
    return p;
  });
}

Func sobel(const Func& image) {
  const Expr falling = image(x + 1, y + 1) - image(x - 1, y - 1);
  const Expr rising = image(x + 1, y - 1) - image(x - 1, y + 1);
  Func gradient;
  gradient(x, y) = Tuple((falling + rising + 2 * (image(x + 1, y) - image(x - 1, y))) * (1.f / 12),
                         (falling - rising + 2 * (image(x, y + 1) - image(x, y - 1))) * (1.f / 12));
  return gradient;
}

// Keeps only the gradients: storing their products, or the products' row sums, is slower.
Pipelines harris(const Workload& work) {
  return for_each_width("sliding, rows", {4, 8}, [&](int rows, int lanes) {
    HalidePipeline p(work, Float(32), {width, height}, {width, height});
    const Func gradient = sobel(borders::repeat_edge(p.in, {{0, width}, {0, height}}));
    const auto across = [&](int first, int second) {
      const auto product = [&](const Expr& column) {
        const Tuple both = gradient(clamp(likely(column), 0, width - 1), y);
        return both[first] * both[second];
      };
      return product(x - 1) + product(x) + product(x + 1);
    };
    Func sums;
    sums(x, y) = Tuple(across(0, 0), across(1, 1), across(0, 1));
    const auto box = [&](int part) -> Expr {
      return sums(x, Halide::max(likely(y - 1), 0))[part] + sums(x, y)[part] +
             sums(x, Halide::min(likely(y + 1), height - 1))[part];
    };
    const Expr xx = box(0), yy = box(1), xy = box(2);
    p.out(x, y) = xx * yy - xy * xy - 0.04f * (xx + yy) * (xx + yy);
    slide_down_bands(p.out, gradient, rows, lanes);
    return p;
  });
}

Expr diffuse(const Func& f) {
  return 0.4f * f(x, y, z) +
         0.1f * ((f(x - 1, y, z) + f(x + 1, y, z)) + (f(x, y - 1, z) + f(x, y + 1, z)) +
                 (f(x, y, z - 1) + f(x, y, z + 1)));
}

template <class Source>
Func walled(const Source& f) {
  return borders::constant_exterior(f, 0.f, {{0, cube_side}, {0, cube_side}, {0, cube_side}});
}

void heat_by_passes(HalidePipeline& p) {
  Func last = walled(p.in);
  for (int step = 0; step < 3; ++step) {
    Func next;
    next(x, y, z) = diffuse(last);
    next.compute_root().parallel(z, 8).vectorize(x, 8);
    last = walled(next);
  }
  p.out(x, y, z) = diffuse(last);
  p.out.vectorize(x, 8).parallel(z, 8);
}

// All four steps slide along z, over bands of rows.
void heat_by_bands(HalidePipeline& p, int rows, int lanes) {
  const Expr outside =
      x < 0 || x >= cube_side || y < 0 || y >= cube_side || z < 0 || z >= cube_side;
  std::vector<Func> steps(4);
  steps[0](x, y, z) = walled(p.in)(x, y, z);  // A copy keeps the first step's loads dense.
  for (int step = 1; step < 4; ++step) {
    steps[step](x, y, z) = select(outside, 0.f, diffuse(steps[step - 1]));
  }
  p.out(x, y, z) = diffuse(steps.back());
  p.out.vectorize(x, lanes).split(y, yo, yi, rows).reorder(x, yi, z, yo).parallel(yo);
  for (Func& step : steps) {
    step.store_at(p.out, yo).compute_at(p.out, z).fold_storage(z, 4);
    step.align_bounds(x, lanes, lanes / 2).vectorize(x, lanes);
  }
}

Pipelines heat3d(const Workload& work) {
  const Extents cube(3, cube_side);
  Pipelines pipelines =
      for_each_width("sliding along z, rows", {24, 48, 96}, [&](int rows, int lanes) {
        HalidePipeline p(work, Float(32), cube, cube);
        heat_by_bands(p, rows, lanes);
        return p;
      });
  HalidePipeline p(work, Float(32), cube, cube);
  heat_by_passes(p);
  pipelines.push_back(p.named("a pass per step"));
  return pipelines;
}

Pipelines kv_cache(const Workload& work) {
  HalidePipeline p(work, UInt(16), {128, 32}, {128, 4096, 32}, 1);
  p.out(x, y, c) = Halide::undef<std::uint16_t>();
  p.out(x, clamp(Halide::cast<int>(p.position), 0, 4095), c) = p.in(x, c);
  p.out.update().vectorize(x, 16).unroll(x);
  p.position_value = &cache_position(work);
  return {p.named("in place")};
}

Pipelines tiny(const Workload& work) {
  HalidePipeline p(work, Float(32), {8, 8}, {4, 8});
  const Func padded = borders::constant_exterior(p.in, 0.f, {{0, 8}, {0, 8}});
  p.out(x, y) = Tuple(padded(x - 1, y), padded(x + 3, y));
  p.out.vectorize(x, 4).unroll(y);
  return {p.named("serial")};
}

Pipelines define_pipelines(const Workload& workload) {
  static const std::map<std::string, Pipelines (*)(const Workload&)> definitions = {
      {"pad_nchw", pad_nchw},
      {"pad_image", pad_image},
      {"align_rows", align_rows},
      {"split_qkv", split_qkv},
      {"split_channels", split_channels},
      {"focus", focus},
      {"swin_shift", swin_shift},
      {"pad_cast_chw", pad_cast_chw},
      {"unsharp", unsharp},
      {"harris", harris},
      {"heat3d", heat3d},
      {"kv_cache", kv_cache},
      {"tiny", tiny},
  };
  return definitions.at(workload.name())(workload);
}

// The runtime reads its thread count once, so another count needs another runtime.
void set_threads(int threads) {
  static int current = 0;
  if (std::exchange(current, threads) == threads) return;
  setenv("HL_NUM_THREADS", std::to_string(threads).c_str(), 1);
  Halide::Internal::JITSharedRuntime::release_all();
}

}  // namespace

Variants halide_variants(const Workload& workload) {
  set_threads(workload.threads());
  Variants variants;
  for (HalidePipeline& pipeline : define_pipelines(workload))
    variants.push_back(pipeline.compile());
  return variants;
}

double halide_first_compile_us(const Workload& workload) {
  HalidePipeline pipeline = define_pipelines(workload).front();
  Halide::Internal::JITSharedRuntime::release_all();
  const detail::Stopwatch watch;
  pipeline.compile();
  return watch.seconds() * 1e6;
}

}  // namespace mullion::bench
