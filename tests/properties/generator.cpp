#include "tests/properties/generator.h"

#include <algorithm>
#include <set>
#include <sstream>
#include <stdexcept>

#include "mullion/core/error.h"

namespace mullion::test {

Program random_program(std::uint64_t seed) { return Generator(seed).generate(); }

Program Generator::generate() {
  keep_shapes = random.percent(40);
  const int move_percent = keep_shapes ? random.pick({0, 10, 25}) : random.pick({30, 50, 90});
  Type type = random.percent(keep_shapes ? 80 : 45) ? DType::f32 : any_dtype();
  if (is_integer(type.dtype) && size_of(type.dtype) <= 2 && random.percent(25)) {
    type = Type(type.dtype, {random.pick({0.5, 0.1, 3.0}), random.between(0, 100)});
  }
  is_network_ = program_.seed % 6 == 5;
  if (is_network_) type = DType::f32;
  const Shape shape = is_network_ ? network_shape() : first_shape();
  most_elements_ = std::max<std::int64_t>(3 * volume(shape), 3000);
  random_source(type, shape);
  const std::size_t ops = random.between(1, random.pick({3, 7, 7, 12}));
  for (int tries = 0; tries < 100 && program_.ops.size() < ops; ++tries) {
    const bool chains = !program_.ops.empty() && random.percent(75);
    const int x = chains ? random.pick(program_.ops.back().out) : any_tensor();
    if (Proposal proposal = propose(x, move_percent)) add(*proposal);
  }
  choose_outputs();
  return program_;
}

Shape Generator::first_shape() {
  if (random.percent(keep_shapes ? 30 : 8)) {  // Enough for many interior tiles.
    return random.pick<Shape>({{random.between(30, 70), random.between(60, 160)},
                               {random.between(30, 70), random.between(60, 160)},
                               {random.between(20, 50), random.between(20, 60), 3},
                               {random.between(2, 12), random.between(15, 25), 40},
                               {random.between(1000, 5000)}});
  }
  const int rank = keep_shapes ? random.pick({1, 2, 2, 2, 3})
                               : random.pick({0, 1, 1, 2, 2, 2, 2, 3, 3, 3, 4, 5});
  const int longest = std::array{1, 150, 30, 11, 6, 4}[rank];
  Shape shape;
  while (shape.rank() < rank) {
    shape.push_back(random.percent(8) ? random.pick({0, 1, 1, 1, 1, 2})
                                      : random.between(2, longest));
  }
  return shape;
}

Shape Generator::network_shape() {
  Shape shape = {random.pick({1, 1, 1, 2}), random.pick({1, 2, 3, 4, 8, 18})};
  const int axes = random.pick({1, 2, 2, 2, 2, 3});
  while (shape.rank() < 2 + axes)
    shape.push_back(random.between(1, std::array{60, 16, 6}[axes - 1]));
  if (axes == 2 && random.percent(25))
    shape = {1, std::min<std::int64_t>(shape[1], 4), 6, random.between(48, 90)};
  return shape;
}

Proposal Generator::propose(int x, int move_percent) {
  if (is_network_ && random.percent(70)) return propose_dense(*this, x);
  if (random.percent(move_percent)) return propose_move(*this, x);
  if (random.percent(7)) return propose_sample(*this, x);
  if (random.percent(25)) return propose_scalar(*this, x);
  if (random.percent(12)) return propose_carried(*this, x);
  return random.percent(35) ? propose_kernel(*this, x) : propose_compute(*this, x);
}

void Generator::add(Application applied) {
  std::vector<Value> inputs;
  for (const int id : applied.in) inputs.push_back(values_[id]);
  std::vector<Value> results;
  try {
    results = add_op(graph_, applied.op, inputs);
  } catch (const Error& error) {
    std::ostringstream text;
    text << "a legal op was refused: " << error.what() << "\n" << applied << "\nafter " << program_;
    throw std::logic_error(text.str());
  }
  for (const Value& result : results) {
    if (volume(result.shape()) > most_elements_) return;
  }
  for (const Value& result : results) {
    applied.out.push_back(static_cast<int>(values_.size()));
    values_.push_back(result);
    program_.tensors.push_back({result.type(), result.shape()});
  }
  program_.ops.push_back(std::move(applied));
}

// The last result, most others that nothing reads, and a few that something does.
void Generator::choose_outputs() {
  std::set<int> read;
  for (const Application& applied : program_.ops) read.insert(applied.in.begin(), applied.in.end());
  const int last = tensors_in_use(program_).back();
  for (const int id : random.permutation(static_cast<int>(values_.size()))) {
    const bool source = std::count(program_.sources.begin(), program_.sources.end(), id) > 0;
    if (id == last || random.percent(source ? 3 : read.contains(id) ? 8 : 70)) {
      program_.outputs.push_back(id);
    }
  }
}

int Generator::add_source(const TensorSpec& spec) {
  const int id = static_cast<int>(values_.size());
  values_.push_back(graph_.input(tensor_name(id), spec.type, spec.shape));
  program_.tensors.push_back(spec);
  program_.sources.push_back(id);
  return id;
}

int Generator::random_source(const Type& type, const Shape& shape) {
  TensorSpec spec{type, shape};
  spec.constant = !values_.empty() && random.percent(25);
  spec.options.donate = !spec.constant && random.percent(35);
  if (!spec.constant && volume(shape) > 0 && random.percent(25)) {
    Box& valid = spec.options.valid.emplace();
    for (const std::int64_t n : shape) {
      valid.push_back({random.between(0, n / 4), n - random.between(0, n / 4)});
    }
  }
  return add_source(spec);
}

int Generator::add_step(Application applied) {
  const std::int64_t limit = std::exchange(most_elements_, INT64_MAX);
  add(std::move(applied));
  most_elements_ = limit;
  return program_.ops.back().out[0];
}

int Generator::any_tensor() {
  const int id = random.below(std::ssize(values_));
  return program_.tensors[id].starts ? 0 : id;
}

int Generator::tensor_like(const Type& type, const Shape& shape) {
  std::vector<int> matches;
  for (int id = 0; id < std::ssize(values_); ++id) {
    if (spec(id).type == type && spec(id).shape == shape) matches.push_back(id);
  }
  return matches.empty() || random.percent(20) ? random_source(type, shape) : random.pick(matches);
}

DType Generator::any_dtype() {
  return static_cast<DType>(random.between(0, static_cast<int>(DType::f64)));
}

Scalar Generator::number_for(DType dtype) {
  if (is_float(dtype)) return random.pick({-2.5, 0.0, 0.1, 1.0, 3.0});
  if (dtype == DType::boolean) return random.below(2);
  return random.between(dtype <= DType::i64 ? -100 : 0, 100);
}

std::vector<int> Generator::some_axes(int rank, int most, Attributes& fields) {
  std::vector<int> axes = random.permutation(rank);
  axes.resize(random.between(1, std::min(rank, most)));
  if (random.percent(50)) {
    for (int k = 0; k < std::ssize(axes); ++k) axes[k] = rank - static_cast<int>(axes.size()) + k;
    return axes;
  }
  Integers written;
  for (const int axis : axes) written.push_back(spelled(axis, rank));
  fields.emplace_back("axes", list_of(written));
  return axes;
}

Attribute Generator::modes(std::size_t count, bool may_be_undefined) {
  Attribute::List names;
  while (names.size() < count) {
    const char* defined = random.pick({"constant", "edge", "reflect", "symmetric", "wrap"});
    names.emplace_back(may_be_undefined && random.percent(15) ? "undefined" : defined);
  }
  return random.percent(70) ? names[0] : names;
}

}  // namespace mullion::test
