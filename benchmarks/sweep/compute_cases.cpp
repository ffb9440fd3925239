#include <string>

#include "benchmarks/sweep/cases.h"

namespace mullion::bench {
namespace {

// Its weights have no zeros, no symmetry and no factors.
auto dense_stencil(std::int64_t side, const Axes& axes) {
  std::vector<double> weights(side * side);
  for (std::size_t k = 0; k < weights.size(); ++k) weights[k] = 1 / (2 + static_cast<double>(k));
  return [=](const Value& x) {
    return stencil(x, {side, side}, weights, Border::reflect(), {.axes = axes});
  };
}

Value gradient_magnitude(const Value& x) {
  const auto half = [&](const std::vector<double>& weights) {
    return abs(stencil(x, {3, 3}, weights, Border::reflect(), {.axes = {0, 1}}));
  };
  return half({-3, 0, 3, -10, 0, 10, -3, 0, 3}) + half({-3, -10, -3, 0, 0, 0, 3, 10, 3});
}

Value local_variance(const Value& x) {
  const auto mean = [](const Value& of) {
    return stencil(of, {3, 3}, std::vector<double>(9, 1.0 / 9), Border::edge(), {.axes = {0, 1}});
  };
  const Value level = mean(x);
  return mean(x * x) - level * level;
}

void add_stencils(const SweepKind& stencils) {
  for (const Shape& shape : {Shape{-1, 1001}, Shape{-1, 500, 3}}) {
    stencils.add("gradient", DType::f32, shape, gradient_magnitude);
    stencils.add("variance", DType::f32, shape, local_variance);
  }
  for (const std::int64_t side : {3, 5, 7}) {
    const std::string name = std::to_string(side) + "x" + std::to_string(side);
    stencils.add(name, DType::f32, {-1, 1001}, dense_stencil(side, {0, 1}));
    stencils.add(name, DType::f32, {-1, 1024}, dense_stencil(side, {0, 1}));
    stencils.add(name, DType::f64, {-1, 1001}, dense_stencil(side, {0, 1}));
    stencils.add(name + "-interleaved", DType::f32, {-1, 500, 3}, dense_stencil(side, {0, 1}));
  }
  stencils.add("3x3", DType::f32, {-1, 17}, dense_stencil(3, {0, 1}));
  stencils.add("3x3-planes", DType::f32, {-1, 56, 56}, dense_stencil(3, {1, 2}));
  stencils.add("3x3", DType::f32, {-1, 250}, dense_stencil(3, {0, 1})).at_every_size = true;
}

auto pooler(Reduction kind, std::int64_t side, std::int64_t stride, const Axes& axes) {
  return [=](const Value& x) {
    return pool(x, kind, {side, side}, Border::edge(), {.axes = axes, .strides = {stride, stride}});
  };
}

void add_pools(const SweepKind& pools) {
  for (const DType type : {DType::u8, DType::f32}) {
    pools.add("max2-by2", type, {-1, 1000}, pooler(Reduction::max, 2, 2, {0, 1}));
    pools.add("max3-by1", type, {-1, 1000}, pooler(Reduction::max, 3, 1, {0, 1}));
    pools.add("max3-by3", type, {-1, 1000}, pooler(Reduction::max, 3, 3, {0, 1}));
    pools.add("max3-by2-planes", type, {-1, 112, 112}, pooler(Reduction::max, 3, 2, {1, 2}));
    pools.add("max2-by2-interleaved", type, {-1, 500, 3}, pooler(Reduction::max, 2, 2, {0, 1}));
    pools.add("max3-by2-interleaved", type, {-1, 56, 64}, pooler(Reduction::max, 3, 2, {0, 1}));
  }
  pools.add("mean2-by2", DType::f32, {-1, 1000}, pooler(Reduction::mean, 2, 2, {0, 1}));
  pools.add("mean7-by4", DType::f32, {-1, 1000}, pooler(Reduction::mean, 7, 4, {0, 1}));
}

auto resizer(std::int64_t percent, Interpolation mode) {
  return [=](const Value& x) {
    const Shape sizes = {x.shape()[0] * percent / 100, x.shape()[1] * percent / 100};
    return resize(x, sizes, mode, {.axes = {0, 1}});
  };
}

void add_resizes(const SweepKind& resizes) {
  for (const std::int64_t percent : {50, 70, 200}) {
    const std::string scale = std::to_string(percent) + "%";
    for (const Shape& shape : {Shape{-1, 1000}, Shape{-1, 500, 3}}) {
      resizes.add("nearest" + scale, DType::u8, shape, resizer(percent, Interpolation::nearest));
      resizes.add("nearest" + scale, DType::f32, shape, resizer(percent, Interpolation::nearest));
      resizes.add("linear" + scale, DType::f32, shape, resizer(percent, Interpolation::linear));
    }
  }
}

auto reducer(Reduction kind, const Axes& axes) {
  return [=](const Value& x) { return reduce(x, kind, axes); };
}

void add_reductions(const SweepKind& reductions) {
  for (const std::int64_t width : {3, 17, 1000}) {
    for (const int axis : {0, 1, 2}) {
      const std::string name = "-axis" + std::to_string(axis);
      reductions.add("sum" + name, DType::f32, {-1, 32, width}, reducer(Reduction::sum, {axis}));
      reductions.add("max" + name, DType::u8, {-1, 32, width}, reducer(Reduction::max, {axis}));
    }
    reductions.add("mean-axes01", DType::f32, {-1, 32, width}, reducer(Reduction::mean, {0, 1}));
  }
  reductions.add("sum-all", DType::f32, {-1}, reducer(Reduction::sum, {0})).at_every_size = true;
}

void add_elementwise(const SweepKind& maps) {
  const auto scale = [](const Value& x) { return cast(x, DType::f32) * 0.5 + 1; };
  for (const std::int64_t width : {3, 17, 1000}) {
    maps.add("cast-scale", DType::u8, {-1, width}, scale);
    maps.add("minus-first-row", DType::f32, {-1, width},
             [](const Value& x) { return x - slice(x, {{.end = 1}}, {0}); });
    maps.add("minus-first-column", DType::f32, {-1, width},
             [](const Value& x) { return x - slice(x, {{.end = 1}}); });
  }
  maps.add("scale", DType::f32, {-1}, scale).at_every_size = true;
}

}  // namespace

std::vector<SweepCase> compute_cases() {
  std::vector<SweepCase> cases;
  add_stencils({cases, "stencil"});
  add_pools({cases, "pool"});
  add_resizes({cases, "resize"});
  add_reductions({cases, "reduce"});
  add_elementwise({cases, "elementwise"});
  return cases;
}

}  // namespace mullion::bench
