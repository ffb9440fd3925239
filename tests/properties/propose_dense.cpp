#include "tests/properties/generator.h"

namespace mullion::test {
namespace {

constexpr std::int64_t most_products = 150'000;  // The reference takes its time over each.

// Weights are mostly constants, which the planner packs.
int layer_operand(Generator& g, DType dtype, const Shape& shape) {
  if (g.random.percent(35)) return g.random_source(dtype, shape);
  return g.add_source({.type = dtype, .shape = shape, .constant = true});
}

Proposal propose_conv(Generator& g, int x, bool transposed) {
  const Shape shape = g.spec(x).shape;
  const std::int64_t groups = g.random.pick<std::int64_t>({1, 1, 1, 2, shape[1], shape[1]});
  if (shape[1] % groups != 0) return {};
  const std::int64_t outputs = groups == shape[1] && g.random.percent(70) ? 1
                               : g.random.percent(40)                     ? shape[1] / groups
                                                      : g.random.pick({1, 3, 8, 19});
  Shape weights =
      transposed ? Shape{shape[1], outputs} : Shape{groups * outputs, shape[1] / groups};
  const bool keeps_shape = g.random.percent(60);
  std::int64_t products = volume(shape) * outputs;
  Attribute::List pads;
  Integers strides;
  Integers dilations;
  Integers more;
  for (int axis = 2; axis < shape.rank(); ++axis) {
    weights.push_back(g.random.pick({1, 1, 2, 3, 3, 3, 5}));
    strides.push_back(keeps_shape ? 1 : g.random.pick({1, 2, 2, 3}));
    dilations.push_back(g.random.pick({1, 1, 1, 2}));
    more.push_back(g.random.below(strides.back()));
    const std::int64_t reach = (weights.back() - 1) * dilations.back();
    const std::int64_t before = keeps_shape ? reach / 2 : g.random.below(3);
    const std::int64_t after = keeps_shape ? reach - before : g.random.below(3);
    if (shape[axis] + (transposed ? -1 : 1) * (before + after - reach) < 1) return {};
    pads.emplace_back(list_of({before, after}));
    products *= (reach + 1) * (transposed ? strides.back() : 1);
  }
  if (products > most_products) return {};
  Application applied{{transposed ? "conv_transpose" : "conv",
                       {{"pads", pads},
                        {"strides", list_of(strides)},
                        {"dilations", list_of(dilations)},
                        {"groups", groups}}},
                      {x, layer_operand(g, DType::f32, weights)}};
  Attributes& fields = applied.op.attributes;
  if (transposed) fields.emplace_back("output_padding", list_of(more));
  if (!transposed && g.random.percent(50)) {
    fields.emplace_back("border", g.modes(pads.size(), true));
    fields.emplace_back("value", g.number_for(DType::f32));
  }
  if (g.random.percent(60)) applied.in.push_back(layer_operand(g, DType::f32, {groups * outputs}));
  return applied;
}

Proposal propose_matmul(Generator& g, int x) {
  const TensorSpec a = g.spec(x);
  Shape b;
  for (int axis = g.random.below(a.shape.rank()); axis < a.shape.rank() - 2; ++axis)
    b.push_back(g.random.percent(25) ? 1 : a.shape[axis]);
  b.push_back(a.shape.back());
  b.push_back(g.random.pick({1, 5, 17}));
  if (volume(a.shape) * b.back() > most_products) return {};
  return Application{{"matmul"}, {x, layer_operand(g, a.type.dtype, b)}};
}

// What follows a layer: bounds, a scale for each channel, or a residual.
Proposal propose_activation(Generator& g, int x) {
  const TensorSpec spec = g.spec(x);
  if (g.random.percent(50)) {
    return Application{{g.random.pick({"max", "max", "min"}), {{"scalar", g.random.pick({0, 6})}}},
                       {x}};
  }
  Shape channels = Shape::filled(spec.shape.rank() - 1, 1);
  channels[0] = spec.shape[1];
  if (g.random.percent(35))
    return Application{{"mul"}, {x, layer_operand(g, DType::f32, channels)}};
  return Application{{"add"}, {x, g.tensor_like(spec.type, spec.shape)}};
}

}  // namespace

Proposal propose_dense(Generator& g, int x) {
  const TensorSpec spec = g.spec(x);
  const int rank = spec.shape.rank();
  if (rank < 2 || (spec.type != DType::f32 && spec.type != DType::f64)) return {};
  const bool has_channels =
      spec.type == DType::f32 && rank > 2 && rank < 6 && volume(spec.shape) > 0;
  if (!has_channels || g.random.percent(8)) return propose_matmul(g, x);
  return g.random.percent(40) ? propose_activation(g, x) : propose_conv(g, x, g.random.percent(20));
}

}  // namespace mullion::test
