// The same work on tensors that have their channels last: axis 1 of each is moved to the end.
#pragma once

#include <span>

#include "mullion/windows/detail/node.h"

namespace mullion::detail {

// The maps to a tensor's twin with its channels last, and back. `shape` is the tensor's own.
IndexMap turning_map(const Shape& shape);
IndexMap returning_map(const Shape& shape);

// Whether it is an expression that only has taps, or a move that leaves each axis where it is.
bool can_turn(const Node& node, std::span<const TensorInfo> tensors);

// For twins of its outputs, and of those inputs that have the same rank. The others stay.
Body turned_body(const Node& node);

}  // namespace mullion::detail
