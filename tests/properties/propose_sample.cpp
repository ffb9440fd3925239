#include "tests/properties/generator.h"

namespace mullion::test {
namespace {

constexpr std::int64_t most_reads = 2'000'000;  // Each element of the reference reads whole axes.

bool is_plain_number(const Type& type) {
  return !type.quant && type != DType::boolean && type != DType::f16 && type != DType::bf16;
}

// A line in the index, perhaps plus a bounded flow: what the planner can find a window for.
int bounded_coordinate(Generator& g, const Shape& shape) {
  const DType dtype = g.random.pick({DType::f32, DType::f32, DType::f64, DType::i32});
  const auto with = [&](const char* op, int x, double number) {
    const Scalar scalar = is_float(dtype) ? Scalar(number) : Scalar(static_cast<int>(number));
    return g.add_step({{op, {{"scalar", scalar}}}, {x}});
  };
  const auto index = [&] {
    return g.add_step({{"iota",
                        {{"shape", list_of(shape)},
                         {"axis", g.random.below(shape.rank())},
                         {"dtype", std::string(name_of(dtype))}}}});
  };
  int at = with("mul", index(), g.random.pick({1.0, 1.0, 0.5, 2.25, -1.0}));
  at = with("add", at, g.random.pick({0.0, -3.5, 0.75, 20.0}));
  if (g.random.percent(30)) at = g.add_step({{"add"}, {at, with("mul", index(), 0.25)}});
  if (g.random.percent(60)) return at;
  const int flow = with("max", with("min", g.tensor_like(dtype, shape), 2), -3);
  return g.add_step({{"add"}, {at, flow}});
}

}  // namespace

Proposal propose_sample(Generator& g, int x) {
  // Either x is read, or it says where to read a table.
  const bool locates = is_plain_number(g.spec(x).type) && g.random.percent(30);
  const int table = locates ? g.random_source(g.any_dtype(), {g.random.pick({1, 7, 256})}) : x;
  const TensorSpec spec = g.spec(table);
  if (spec.shape.rank() == 0 || volume(spec.shape) == 0) return {};
  const int axis = g.random.below(spec.shape.rank());
  const int count = g.random.between(1, std::min(3, spec.shape.rank() - axis));
  const Shape sampled(std::span(spec.shape.begin() + axis, count));
  const Shape spread = locates ? g.spec(x).shape : sampled;
  if (volume(spread) * volume(spec.shape) > most_reads) return {};

  const bool blends =
      is_plain_number(spec.type) && is_float(spec.type.dtype) && g.random.percent(50);
  Application applied{{"sample",
                       {{"axis", g.spelled(axis, spec.shape.rank())},
                        {"mode", blends ? "linear" : "nearest"},
                        {"border", g.modes(count, false)}}},
                      {table}};
  for (int k = 0; k < count; ++k) {
    applied.in.push_back(locates ? x
                         : g.random.percent(75)
                             ? bounded_coordinate(g, spread)
                             : g.tensor_like(g.random.pick({DType::f32, DType::i8}), spread));
  }
  return applied;
}

}  // namespace mullion::test
