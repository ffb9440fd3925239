// A graph as plain data, so that it can be generated, printed and shrunk.
#pragma once

#include <cstdint>
#include <functional>
#include <iosfwd>
#include <memory>
#include <string>
#include <vector>

#include "tests/support/reference.h"

namespace mullion::test {

struct TensorSpec {
  Type type = {};
  Shape shape = {};
  // The rest matters only for sources.
  InputOptions options = {};
  bool constant = false;
  bool starts = false;  // It holds the corner of a dynamic op.
};

struct Loop;

struct Application {
  Op op = {};
  std::vector<int> in = {};
  std::vector<int> out = {};
  std::shared_ptr<const Loop> loop = {};  // If the op is "iterate".
};

// Tensors are numbered by their place in `tensors`, and keep their numbers as the program shrinks.
struct Program {
  std::uint64_t seed = 0;  // Of the sources' values, and of every choice in how it is run.
  std::vector<TensorSpec> tensors;
  std::vector<int> sources;  // Inputs and constants.
  std::vector<Application> ops;
  std::vector<int> outputs;
};

// The body's sources are the op's inputs, and its outputs the next state.
struct Loop {
  Program body;
  int count = 0;
};

std::string tensor_name(int id);
int tensor_id(const std::string& name);
// The sources, then what each op computes.
std::vector<int> tensors_in_use(const Program& program);
// Invalid elements differ with `garbage`, and no others do.
Array source_values(const Program& program, int id, std::uint64_t garbage = 0);
Graph graph_of(const Program& program);
std::vector<Value> add_application(Graph& graph, const Application& applied,
                                   const std::vector<Value>& inputs);
// The same without loops. The tensors that it has keep their numbers.
Program unrolled(const Program& program);

// Laid out like a graph file.
std::ostream& operator<<(std::ostream& out, const Program& program);
std::ostream& operator<<(std::ostream& out, const Application& application);

Program random_program(std::uint64_t seed);
Program random_loop_program(std::uint64_t seed);  // It has a loop, and the other has none.
// A program that still fails, from which nothing more can be taken.
Program shrink(Program program, const std::function<bool(const Program&)>& fails);

}  // namespace mullion::test
