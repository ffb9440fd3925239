// What the planner may ask of an op besides running it. None of it changes a bit of the results.
//
// A convolution is one node in the graph, with the windows from which validity and demand follow.
// It has no function of its own. Its adaptation writes down what runs in its place:
//
//   packed = pack(weights, bias)          which the planner folds, if both are constants
//   y = layer(x, packed)                  where x and y have their channels last
//
// The layer has an adaptation too. It says that `packed` is streamed, and takes an epilogue.
#pragma once

#include <algorithm>
#include <functional>
#include <span>

#include "mullion/core/target.h"
#include "mullion/windows/detail/node.h"
#include "mullion/windows/graph.h"

namespace mullion::detail {

// Of an epilogue, the kernel's own result among them.
inline constexpr int most_epilogue_inputs = 8;

struct Adaptation {
  // Adds what replaces the op to the graph of these stand-ins for its inputs, and gives its result.
  std::function<Value(std::span<const Value> inputs, const Target& target)> lower = {};
  // If so, the first of those and the result have what was axis 1 as their last axis.
  bool channels_last = false;

  // The kernel's function, followed by an expression over the same domain, which has its function.
  // That reads the kernel's result as its input `own`, and overwrites it. Its other inputs follow
  // those of the kernel.
  std::function<std::function<void(const Call&)>(Compute epilogue, int own)> with_epilogue = {};
  // An input that each call passes through in order, so that the cache need not hold it.
  int streamed = -1;
};

inline bool is_streamed(const Compute& compute, int input) {
  return compute.adaptation != nullptr && compute.adaptation->streamed == input;
}

// The same list, with its entry for axis 1 at the end.
template <class T>
PerAxis<T> with_channels_last(PerAxis<T> list) {
  if (list.rank() > 1) std::rotate(list.begin() + 1, list.begin() + 2, list.end());
  return list;
}

// Where an axis is after that.
inline int turned_axis(int axis, int rank) {
  if (axis < 1) return axis;
  return axis == 1 ? rank - 1 : axis - 1;
}

}  // namespace mullion::detail
