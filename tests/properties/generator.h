// Grows a random program op by op. A proposal is a function that makes up one op for a given
// tensor, or nothing if the op does not apply to it.
#pragma once

#include <optional>
#include <vector>

#include "tests/properties/program.h"

namespace mullion::test {

class Generator {
 public:
  explicit Generator(std::uint64_t seed) : random(seed) { program_.seed = seed; }

  Program generate();
  Program generate_with_loop();

  TensorSpec spec(int id) const { return program_.tensors[id]; }
  int add_source(const TensorSpec& spec);
  // An input, perhaps donated or partly valid, or a constant.
  int random_source(const Type& type, const Shape& shape);
  // Adds an op with one result, which a proposal needs as an operand.
  int add_step(Application applied);
  int any_tensor();
  // Mostly one that exists, which makes a diamond.
  int tensor_like(const Type& type, const Shape& shape);

  DType any_dtype();
  Scalar number_for(DType dtype);
  // From 1 to `most` distinct axes. Adds the field "axes", unless they are the default.
  std::vector<int> some_axes(int rank, int most, Attributes& fields);
  // The axis, perhaps counted from the end.
  int spelled(int axis, int rank) { return random.percent(30) ? axis - rank : axis; }
  // One name, or a list of `count`.
  Attribute modes(std::size_t count, bool may_be_undefined);

  Random random;
  bool keep_shapes = false;  // Favour ops whose result has their operand's shape, as these fuse.

 private:
  Shape first_shape();
  Shape network_shape();
  std::optional<Application> propose(int x, int move_percent);
  void add(Application applied);
  void drop_last_op();
  void choose_outputs();
  int add_loop(int x, bool may_nest);
  void grow_body(bool nests);

  Program program_;
  Graph graph_;  // Gives the results' shapes, which the reference checks later.
  std::vector<Value> values_;
  std::int64_t most_elements_ = 0;
  bool is_network_ = false;  // Most of its ops are layers, and what follows those.
};

using Proposal = std::optional<Application>;

Proposal propose_move(Generator& generator, int x);
Proposal propose_compute(Generator& generator, int x);
Proposal propose_scalar(Generator& generator, int x);
Proposal propose_carried(Generator& generator, int x);
Proposal propose_sample(Generator& generator, int x);
Proposal propose_dense(Generator& generator, int x);
Proposal propose_kernel(Generator& generator, int x);

}  // namespace mullion::test
