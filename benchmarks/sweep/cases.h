// The sweep's kinds of graph. Each can be built at any size.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "mullion/kernels/ops.h"

namespace mullion::bench {

using Values = std::vector<Value>;

struct SweepCase {
  std::string kind;  // The line of the summary that it counts towards.
  std::string variant;
  DType type = DType::f32;
  Shape shape;  // Of each input. One extent is -1, and is set by the size.
  std::function<Values(const Values&)> outputs;
  int inputs = 1;
  bool at_every_size = false;

  // Such as "pad/edge/u8/Nx500x3".
  std::string name() const;
  // With inputs of about this many bytes in all.
  Graph graph(std::int64_t bytes) const;
};

// Gathers the cases of one kind.
struct SweepKind {
  std::vector<SweepCase>& cases;
  std::string kind;

  // A case with one input and one output.
  SweepCase& add(std::string variant, DType type, const Shape& shape,
                 std::function<Value(const Value&)> op) const;
};

std::vector<SweepCase> movement_cases();
std::vector<SweepCase> compute_cases();

}  // namespace mullion::bench
