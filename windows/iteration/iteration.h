// A loop is one node that stands for many steps of another graph, its body.
//
// The body's first inputs are the state, and its outputs are the state one step later. Its other
// inputs stay the same in every step. For `u = u + f`, a hundred times or until `done`:
//
//   operands: u, f         body:  inputs u, f        results: u after the last step,
//                                 outputs next                and the number of steps taken
//                                 next = add u f
//                                 done = ...
//
// The node is a Compute with one index, whose windows are all of each operand and result.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "mullion/core/region.h"
#include "mullion/windows/detail/graph_data.h"

namespace mullion::detail {

inline constexpr int most_loop_depth = 8;

struct Iteration {
  GraphLists body;
  // If there is none, it is an integer in one more operand, after those that the body takes.
  std::optional<std::int64_t> count = {};
  // A `bool` of the body, or -1. The loop ends early after a step in which it is true, but only
  // every `every`-th step looks. Such a loop has one more result: how many steps it took, as i64.
  int until = -1;
  std::int64_t every = 1;

  int states() const { return static_cast<int>(body.outputs.size()); }
  bool tests() const { return until >= 0; }
};

inline const Iteration* iteration_of(const Node& node) {
  const auto* compute = std::get_if<Compute>(&node.body);
  return compute != nullptr ? compute->iteration.get() : nullptr;
}

// Checks the loop against its operands, and adds it to their graph. `names` name all its results,
// all but the number of steps, or none.
std::vector<Value> add_iteration(Iteration iteration, std::span<const Value> operands,
                                 const std::vector<std::string>& names = {});

// So many steps as an ordinary graph, with the body's inputs and an output for each state.
// If `tested`, the last step's condition is one more output.
Graph unrolled(const Iteration& iteration, int steps, bool tested = false);
// One step, with these tensors of the body as its outputs.
Graph one_step(const Iteration& iteration, std::span<const int> outputs);

// What is valid of each result, whenever the loop may end. `effort` is how many more ops may be
// looked at, which bounds the time for any count. Once it is spent, regions are only subsets.
std::vector<Region> valid_results(const Iteration& iteration, std::span<const Region> operands,
                                  std::int64_t& effort);

// While this lives, an op may mix the graph's values with those of others. Each foreign value
// becomes one more of its inputs, or a constant if it is one. So a lambda's captures are the
// operands of a loop, and what it computes from them alone is computed once, outside.
class Capturing {
 public:
  explicit Capturing(Graph& graph);
  Capturing(const Capturing&) = delete;
  Capturing& operator=(const Capturing&) = delete;
  ~Capturing();

  // The value itself if it is the graph's, and otherwise what stands for it there.
  Value inside(const Value& value);
  // The foreign values that have become inputs, in their order.
  const std::vector<Value>& captured() const;

 private:
  GraphData& graph_;
};

// Throws unless one op may take all these values.
void expect_one_graph(std::span<const Value> values);
// A new tensor with the same elements.
Value copy_of(const Value& value, std::string name = {});

}  // namespace mullion::detail
