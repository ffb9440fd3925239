// Loops, whose bodies are random programs of their own.
#include <algorithm>

#include "tests/properties/generator.h"

namespace mullion::test {

Program random_loop_program(std::uint64_t seed) { return Generator(seed).generate_with_loop(); }

Program Generator::generate_with_loop() {
  keep_shapes = true;
  const auto shape = random.pick<Shape>({{random.between(20, 40), random.between(20, 50)},
                                         {random.between(20, 40), random.between(20, 50)},
                                         {random.between(12, 24), random.between(12, 24), 3},
                                         {random.between(6, 14), random.between(6, 14), 12},
                                         {random.between(0, 5), random.between(1, 9)},
                                         {random.between(50, 600)}});
  most_elements_ = 3 * volume(shape) + 100;
  int x = random_source(random.pick({DType::f32, DType::f32, DType::f64, DType::i32, DType::u8}),
                        shape);
  const auto add_some_ops = [&] {
    for (int ops = random.pick({0, 0, 1, 2}); ops > 0; --ops) {
      if (Proposal proposal = propose(x, 50)) add(*proposal);
      if (!program_.ops.empty()) x = program_.ops.back().out[0];
    }
  };
  add_some_ops();
  x = add_loop(x, true);
  add_some_ops();
  choose_outputs();
  return program_;
}

// Returns its first result.
int Generator::add_loop(int x, bool may_nest) {
  Application applied{{"iterate"}, {x}};
  for (int more = random.pick({0, 0, 1, 1, 2}); more > 0; --more) {
    const TensorSpec like = spec(random.percent(85) ? x : any_tensor());
    const int state = tensor_like(like.type, like.shape);
    if (!spec(state).starts) applied.in.push_back(state);
  }
  Generator inner(random.bits());
  for (const int id : applied.in) inner.add_source({spec(id).type, spec(id).shape});
  const bool nests = may_nest && random.percent(10);
  inner.grow_body(nests);
  for (auto id = inner.program_.sources.begin() + std::ssize(applied.in);
       id != inner.program_.sources.end(); ++id) {
    applied.in.push_back(add_source(inner.spec(*id)));
  }
  const int count =
      nests || !may_nest ? random.pick({1, 2, 3}) : random.pick({0, 1, 2, 3, 5, 6, 9});
  applied.loop = std::make_shared<Loop>(Loop{inner.program_, count});
  // Its results are like its state, so the graph at hand need not hold the loop itself.
  for (std::size_t k = 0; k < inner.program_.outputs.size(); ++k) {
    applied.out.push_back(add_source({spec(applied.in[k]).type, spec(applied.in[k]).shape}));
    program_.sources.pop_back();
  }
  return program_.ops.emplace_back(applied).out[0];
}

// Each state becomes a tensor of its kind: mostly the newest that no other state has taken.
void Generator::grow_body(bool nests) {
  keep_shapes = true;
  const std::vector<int> states = program_.sources;
  most_elements_ = 3 * volume(spec(0).shape) + 100;
  const auto is_like = [&](int id, int state) {
    return spec(id).type == spec(state).type && spec(id).shape == spec(state).shape &&
           !spec(id).starts;
  };
  if (nests) add_loop(0, false);
  const std::size_t ops = random.between(1, 4);
  for (int tries = 0; tries < 40 && program_.ops.size() < ops; ++tries) {
    const int newest = program_.ops.empty() ? 0 : program_.ops.back().out[0];
    const int x = random.percent(70) ? newest : random.pick(states);
    const Proposal proposal = random.percent(60) ? propose_compute(*this, x) : propose(x, 40);
    const std::size_t before = program_.ops.size();
    if (proposal) add(*proposal);
    if (program_.ops.size() > before && !is_like(program_.ops.back().out[0], x) &&
        random.percent(90))
      drop_last_op();
  }
  for (const int state : states) {
    std::vector<int> fitting = tensors_in_use(program_);
    std::erase_if(fitting, [&](int id) { return !is_like(id, state); });
    const bool is_older = state > 0 && is_like(state - 1, state) && random.percent(50);
    const int any = random.pick(fitting);
    std::erase_if(fitting, [&](int id) { return std::ranges::count(program_.outputs, id) > 0; });
    program_.outputs.push_back(is_older                                ? state - 1
                               : fitting.empty() || random.percent(10) ? any
                                                                       : fitting.back());
  }
}

void Generator::drop_last_op() {
  values_.resize(program_.ops.back().out[0]);
  program_.tensors.resize(values_.size());
  program_.ops.pop_back();
}

}  // namespace mullion::test
