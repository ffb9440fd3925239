// Joining kernels into one, which keeps their temporaries out of memory.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "mullion/windows/detail/node.h"

namespace mullion::detail {

// The most nodes that one call to `join_elementwise` takes.
inline constexpr int max_joined = 32;

// One node that computes `outputs`, bit for bit as `nodes` would. They are in dependency order, all
// have an expression and one domain, and those that read each other do so through the identity.
// The result's inputs are the distinct tensors that they read from elsewhere. Its `in_place` holds
// for every pair of an input and an output of one element size.
Node join_elementwise(std::span<const Node* const> nodes, std::span<const int> outputs,
                      std::span<const TensorInfo> tensors);

// Siblings are stencils that read the same elements, and so can share their loads.
bool may_have_siblings(const Node& node, std::span<const TensorInfo> tensors);

struct JoinedSiblings {
  std::vector<const Node*> members;
  Node node;  // It computes their outputs, bit for bit.
};
// Joins what it can of `nodes`. They all may have siblings, and none depends on another.
std::vector<JoinedSiblings> join_siblings(std::vector<const Node*> nodes);

// These give one node that computes what `reader` does, bit for bit, from the operands of
// `producer`, which makes an input of it; or nothing, if they are not such a pair.

// A stencil along the rows, and one down the columns.
std::optional<Node> join_lines(const Node& producer, const Node& reader,
                               std::span<const TensorInfo> tensors);
// A product, and a stencil that can multiply as it loads.
std::optional<Node> join_product(const Node& producer, const Node& reader,
                                 std::span<const TensorInfo> tensors);
// A stencil, and a sum, difference or product with a scalar, or a sum or difference with the
// stencil's own input.
std::optional<Node> join_finish(const Node& producer, const Node& reader,
                                std::span<const TensorInfo> tensors);

}  // namespace mullion::detail
