// A graph as plain data, so that it can be generated, printed and shrunk.
#pragma once

#include <cstdint>
#include <functional>
#include <iosfwd>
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

struct Application {
  Op op = {};
  std::vector<int> in = {};
  std::vector<int> out = {};
};

// Tensors are numbered by their place in `tensors`, and keep their numbers as the program shrinks.
struct Program {
  std::uint64_t seed = 0;  // Of the sources' values, and of every choice in how it is run.
  std::vector<TensorSpec> tensors;
  std::vector<int> sources;  // Inputs and constants.
  std::vector<Application> ops;
  std::vector<int> outputs;
};

std::string tensor_name(int id);
int tensor_id(const std::string& name);
// The sources, then what each op computes.
std::vector<int> tensors_in_use(const Program& program);
// Invalid elements differ with `garbage`, and no others do.
Array source_values(const Program& program, int id, std::uint64_t garbage = 0);
Graph graph_of(const Program& program);

// Laid out like a graph file.
std::ostream& operator<<(std::ostream& out, const Program& program);
std::ostream& operator<<(std::ostream& out, const Application& application);

Program random_program(std::uint64_t seed);
// A program that still fails, from which nothing more can be taken.
Program shrink(Program program, const std::function<bool(const Program&)>& fails);

}  // namespace mullion::test
