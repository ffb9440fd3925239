#include "tests/properties/generator.h"

namespace mullion::test {
namespace {

// Adds the last operand: a number, or a tensor like x or like its last axes. Either may come first.
Application with_partner(Generator& g, Application applied, int x) {
  const TensorSpec spec = g.spec(x);
  applied.in.push_back(x);
  if (g.random.percent(40)) {
    const bool counts = applied.op.name == "shl" || applied.op.name == "shr";
    const Scalar number = counts ? Scalar(g.random.below(10)) : g.number_for(spec.type.dtype);
    applied.op.attributes.emplace_back("scalar", number);
  } else {
    const int dropped = g.random.percent(25) ? g.random.below(spec.shape.rank() + 1) : 0;
    const Shape shape(std::span(spec.shape.begin() + dropped, spec.shape.end()));
    applied.in.push_back(g.tensor_like(spec.type, shape));
  }
  if (g.random.percent(25)) applied.op.attributes.emplace_back("reverse", true);
  return applied;
}

Proposal propose_comparison(Generator& g, int x) {
  return with_partner(g, {{g.random.pick({"eq", "ne", "lt", "le", "gt", "ge"})}}, x);
}

Proposal propose_select(Generator& g, int x) {
  const TensorSpec spec = g.spec(x);
  if (spec.type != DType::boolean) {
    return with_partner(g, {{"select"}, {g.tensor_like(DType::boolean, spec.shape)}}, x);
  }
  const DType dtype = g.random.percent(50) ? DType::f32 : g.any_dtype();
  return with_partner(g, {{"select"}, {x}}, g.tensor_like(dtype, spec.shape));
}

Proposal propose_function(Generator& g, int x) {
  const DType dtype = g.spec(x).type.dtype;
  if (is_float(dtype)) {
    if (g.random.percent(20)) return with_partner(g, {{g.random.pick({"pow", "atan2"})}}, x);
    const char* name = g.random.pick(
        {"floor", "ceil", "round", "exp", "log", "tanh", "sigmoid", "erf", "sin", "cos"});
    return Application{{name}, {x}};
  }
  if (g.random.percent(12)) return Application{{"not"}, {x}};
  const bool logic = dtype == DType::boolean || g.random.percent(40);
  const char* name = logic ? g.random.pick({"and", "or", "xor"})
                           : g.random.pick({"shl", "shr", "floor_div", "mod"});
  return with_partner(g, {{name}}, x);
}

// Like x, so that they come to be combined.
Proposal propose_iota(Generator& g, int x) {
  const TensorSpec spec = g.spec(x);
  const int rank = spec.shape.rank();
  if (rank == 0) return {};
  return Application{{"iota",
                      {{"shape", list_of(spec.shape)},
                       {"axis", g.spelled(g.random.below(rank), rank)},
                       {"dtype", std::string(name_of(spec.type.dtype))}}}};
}

}  // namespace

Proposal propose_scalar(Generator& generator, int x) {
  if (generator.spec(x).type.quant) return propose_select(generator, x);
  return generator.random.pick({propose_comparison, propose_select, propose_function,
                                propose_function, propose_function, propose_iota})(generator, x);
}

}  // namespace mullion::test
