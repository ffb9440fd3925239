#include <algorithm>
#include <cmath>

#include "tests/properties/generator.h"

namespace mullion::test {
namespace {

bool is_real(const Type& type) { return type == DType::f32 || type == DType::f64; }
bool is_arithmetic(const Type& type) {
  return is_real(type) || (is_integer(type.dtype) && !type.quant);
}

Proposal propose_cast(Generator& g, int x) {
  DType to = g.random.percent(40) ? DType::f32 : g.any_dtype();
  if (g.spec(x).type.quant && !is_float(to)) to = DType::f32;
  Op op{"cast", {{"to", std::string(name_of(to))}}};
  if (is_integer(to) && g.random.percent(50)) op.attributes.emplace_back("saturate", true);
  return Application{op, {x}};
}

Proposal propose_elementwise(Generator& g, int x) {
  const TensorSpec spec = g.spec(x);
  Op op{g.random.pick({"add", "add", "sub", "mul", "div", "min", "max", "neg", "abs", "sqrt"})};
  if (!is_real(spec.type) && (op.name == "div" || op.name == "sqrt")) return {};
  if (op.name == "neg" || op.name == "abs" || op.name == "sqrt") return Application{op, {x}};
  if (g.random.percent(30)) {
    op.attributes.emplace_back("scalar", g.number_for(spec.type.dtype));
    return Application{op, {x}};
  }
  Shape shape = spec.shape;
  if (g.random.percent(25)) {
    shape =
        Shape(std::span(spec.shape.begin() + g.random.between(0, shape.rank()), spec.shape.end()));
    for (std::int64_t& n : shape) n = g.random.percent(60) ? n : n == 1 ? 3 : 1;
  }
  const int other = g.tensor_like(spec.type, shape);
  return Application{op, g.random.percent(50) ? std::vector{x, other} : std::vector{other, x}};
}

// Adds the fields that stencils and pools share, and gives the window's size.
Integers add_window(Generator& g, int x, Attributes& fields) {
  const TensorSpec spec = g.spec(x);
  const std::size_t count = g.some_axes(spec.shape.rank(), 3, fields).size();
  const bool square = g.random.percent(40);
  const int longest = count == 3 || (count == 2 && volume(spec.shape) > 2000) ? 3 : 7;
  Integers sizes, anchor, strides, dilations;
  while (sizes.size() < count) {
    sizes.push_back(square ? 3 : g.random.between(1, longest));
    anchor.push_back(g.random.below(sizes.back()));
    strides.push_back(g.random.between(1, 3));
    dilations.push_back(g.random.between(1, 2));
  }
  fields.emplace_back("border", g.modes(count, true));
  const auto* one_mode = std::get_if<std::string>(&fields.back().second.value);
  if (one_mode && *one_mode == "constant") {
    fields.emplace_back("value", g.number_for(spec.type.dtype));
  }
  if (g.random.percent(25)) fields.emplace_back("anchor", list_of(anchor));
  if (g.random.percent(g.keep_shapes ? 8 : 30)) fields.emplace_back("strides", list_of(strides));
  if (g.random.percent(15)) fields.emplace_back("dilations", list_of(dilations));
  return sizes;
}

// Stencils have paths for zeros, ones, symmetry and separability, so these come up often.
std::vector<double> random_weights(Random& random, const Integers& sizes) {
  const auto weight = [&] { return random.pick({0.0, 1.0, 1.0, -1.0, 2.0, 0.25, -0.3, 0.7}); };
  const auto row = [&](std::size_t size) {
    std::vector<double> weights(size);
    std::generate(weights.begin(), weights.end(), weight);
    const double mirror = random.pick({0, 1, 1, -1});
    for (std::size_t k = 0; mirror != 0 && k < size / 2; ++k) {
      weights[size - 1 - k] = mirror * weights[k];
    }
    return weights;
  };
  if (random.percent(50)) return row(volume(Shape(sizes)));
  std::vector<double> product = {1};
  for (const std::int64_t size : sizes) {
    const std::vector<double> factors = row(size);
    for (const double outer : std::exchange(product, {})) {
      for (const double inner : factors) product.push_back(outer * inner);
    }
  }
  return product;
}

Proposal propose_stencil(Generator& g, int x) {
  const DType dtype = g.spec(x).type.dtype;
  Op op{"stencil"};
  const Integers sizes = add_window(g, x, op.attributes);
  std::vector<double> weights = random_weights(g.random, sizes);
  for (double& weight : weights) {
    if (is_integer(dtype)) weight = std::ceil(dtype <= DType::i64 ? weight : std::abs(weight));
  }
  Attribute::List nested = items_of(list_of(weights));
  for (auto size = sizes.rbegin(); size != sizes.rend(); ++size) {
    const Attribute::List flat = std::exchange(nested, {});
    for (auto at = flat.begin(); at != flat.end(); at += *size) {
      nested.emplace_back(Attribute::List(at, at + *size));
    }
  }
  op.attributes.emplace_back("weights", nested[0]);
  return Application{op, {x}};
}

Proposal propose_pool(Generator& g, int x) {
  const bool mean = is_real(g.spec(x).type) && g.random.percent(40);
  Op op{"pool", {{"kind", mean ? "mean" : g.random.pick({"max", "min", "sum"})}}};
  const Integers sizes = add_window(g, x, op.attributes);
  if (volume(Shape(sizes)) % 2 == 1 && g.random.percent(30)) op.attributes[0].second = "median";
  op.attributes.emplace_back("size", list_of(sizes));
  return Application{op, {x}};
}

Proposal propose_resize(Generator& g, int x) {
  const TensorSpec spec = g.spec(x);
  if (volume(spec.shape) == 0) return {};
  // Other integers are only within 1 of the reference, which the kernels' tests check.
  const bool bytes = spec.type == DType::u8;
  const bool filters = (is_real(spec.type) || bytes) && g.random.percent(70);
  const bool antialias = filters && (bytes || g.random.percent(40));
  const char* smooth = g.random.pick({"linear", "linear", "cubic", "lanczos"});
  const char* mode = !filters ? "nearest" : antialias && g.random.percent(25) ? "box" : smooth;
  Op op{"resize", {{"mode", mode}, {"antialias", antialias}}};
  if (filters && g.random.percent(20)) op.attributes.emplace_back("exclude_outside", !antialias);
  Integers sizes;
  for (const int axis : g.some_axes(spec.shape.rank(), 3, op.attributes)) {
    const std::int64_t n = spec.shape[axis];
    sizes.push_back(g.random.pick(
        {n, 2 * n, (n + 1) / 2, g.random.between(1, 2 * n), g.random.between(1, 2 * n)}));
  }
  op.attributes.emplace_back("sizes", list_of(sizes));
  return Application{op, {x}};
}

Proposal propose_reduce(Generator& g, int x) {
  const TensorSpec spec = g.spec(x);
  std::string kind = g.random.pick({"sum", "max", "min", "mean"});
  if (volume(spec.shape) == 0 || (kind == "mean" && !is_real(spec.type))) kind = "sum";
  std::vector<int> axes = g.random.permutation(spec.shape.rank());
  if (g.random.percent(50)) axes.resize(1);
  axes.resize(g.random.between(1, std::ssize(axes)));
  for (int& axis : axes) axis = g.spelled(axis, spec.shape.rank());
  const bool keep = g.random.percent(50);
  return Application{{"reduce", {{"kind", kind}, {"axes", list_of(axes)}, {"keep_dims", keep}}},
                     {x}};
}

}  // namespace

Proposal propose_compute(Generator& generator, int x) {
  Random& random = generator.random;
  if (!is_arithmetic(generator.spec(x).type) || random.percent(generator.keep_shapes ? 6 : 15)) {
    return propose_cast(generator, x);
  }
  if (generator.spec(x).shape.rank() == 0 || random.percent(40)) {
    return propose_elementwise(generator, x);
  }
  if (random.percent(generator.keep_shapes ? 15 : 45)) {
    return random.pick({propose_resize, propose_reduce})(generator, x);
  }
  return random.pick({propose_stencil, propose_stencil, propose_pool})(generator, x);
}

}  // namespace mullion::test
