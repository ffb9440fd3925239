// What each op means, one element at a time: its value, whether it is valid, and what it depends
// on. It uses none of the engine's window arithmetic. Ops are assumed to be well formed.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "mullion/windows/graph.h"
#include "tests/support/array.h"
#include "tests/support/fields.h"
#include "tests/support/hash_kernel.h"

namespace mullion::test {

// An op as the graph file holds it, or a user's kernel.
struct Op {
  std::string name = {};
  Attributes attributes = {};
  std::optional<HashKernel> kernel = {};
};

using Operands = std::vector<const Array*>;
using Flags = std::vector<char>;  // One for each element.

std::vector<Array> evaluate(const Op& op, const Operands& inputs);

// Raises the flags of the input elements that the flagged output elements depend on.
void mark_needed(const Op& op, const Operands& inputs, const std::vector<const Flags*>& outputs,
                 const std::vector<Flags*>& needed);

std::vector<Value> add_op(Graph& graph, const Op& op, const std::vector<Value>& inputs);

}  // namespace mullion::test
