// Positions of extremes, scans and scatters. The reference takes quadratic time for the last two,
// so they stay small.
#include "tests/properties/generator.h"

namespace mullion::test {
namespace {

Proposal propose_position(Generator& g, int x, int axis) {
  const Shape shape = g.spec(x).shape;
  if (shape[axis] == 0) return {};
  return Application{{"reduce",
                      {{"kind", g.random.pick({"argmax", "argmin"})},
                       {"axes", list_of({g.spelled(axis, shape.rank())})},
                       {"keep_dims", g.random.percent(50)}}},
                     {x}};
}

Proposal propose_scan(Generator& g, int x, int axis) {
  const TensorSpec spec = g.spec(x);
  if (spec.shape[axis] * volume(spec.shape) > 500'000) return {};
  Op op{"scan", {{"axis", g.spelled(axis, spec.shape.rank())}, {"reverse", g.random.percent(50)}}};
  if (is_float(spec.type.dtype) && g.random.percent(60)) {
    op.attributes.emplace_back("decay", g.random.pick({0.9, 0.5, -0.7, 0.0, 1.25}));
  }
  return Application{op, {x}};
}

Proposal propose_scatter(Generator& g, int x, int axis) {
  const TensorSpec spec = g.spec(x);
  if (volume(spec.shape) > 1000) return {};
  if (is_integer(spec.type.dtype) && g.random.percent(40)) {
    return Application{{"histogram", {{"bins", g.random.pick({1, 100, 256})}}}, {x}};
  }
  Application applied{{"scatter_add"}, {x}};
  Integers shape;
  for (int rank = g.random.pick({0, 1, 1, 2, 2, 3}); rank > 0; --rank) {
    shape.push_back(g.random.pick({0, 1, 2, 3, 3, 4, 4, 5}));
    TensorSpec index{g.random.pick({DType::i32, DType::i64, DType::u8, DType::i16}), spec.shape};
    if (g.random.percent(30)) index.shape[axis] = 1;
    index.starts = true;  // Mostly from -1 to 3.
    applied.in.push_back(g.add_source(index));
  }
  applied.op.attributes.emplace_back("shape", list_of(shape));
  return applied;
}

}  // namespace

Proposal propose_carried(Generator& generator, int x) {
  const TensorSpec spec = generator.spec(x);
  const DType dtype = spec.type.dtype;
  const bool is_number = dtype == DType::f32 || dtype == DType::f64 || is_integer(dtype);
  if (!is_number || spec.type.quant || spec.shape.rank() == 0) return {};
  const int axis = generator.random.below(spec.shape.rank());
  return generator.random.pick({propose_position, propose_scan, propose_scan, propose_scatter})(
      generator, x, axis);
}

}  // namespace mullion::test
