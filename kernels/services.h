// All that the scheduler may ask of this layer: to copy, to turn an expression into a kernel, and
// to make an op again for another layout. None of it is an op. This header is not installed.
#pragma once

#include <cstdint>
#include <iosfwd>
#include <optional>

#include "mullion/core/target.h"
#include "mullion/kernels/copy/copy.h"
#include "mullion/kernels/copy/copy_job.h"
#include "mullion/kernels/roof/copies.h"
#include "mullion/windows/detail/node.h"
#include "mullion/windows/graph.h"

namespace mullion::detail {

// Loops pick their elements out of pixels of up to this many, and unroll up to this many planes.
inline constexpr std::int64_t widest_pixel = 16;
inline constexpr std::int64_t most_planes = 4;

// The best instruction set of this processor.
InstructionSet host_instruction_set();

// The steps that the kernel of an expression needs to run over `window`. Those that do not span
// their axis can make the window grow. The functions below count on the kernel having them.
Index choose_steps(const Compute& compute, const Box& window);

struct LoopPrice {
  double vector_ops = 0;  // For each index, with the operands in the cache.
  int band = 1;           // It is that cheap only for multiples of this many indices on `row_axis`.
  int row_axis = -1;
};
LoopPrice price_loops(const Compute& compute, const Box& window, InstructionSet set);

struct LoopOptions {
  InstructionSet set = InstructionSet::ssse3;
  bool generate = true;         // If not, or if that fails, the loops are interpreted.
  std::uint64_t streaming = 0;  // What `Call::streaming` will be where it is not 0.
  bool fetches = false;         // Calls will have a lookahead.
  bool fetches_little = false;  // That fetches at most a third of the bytes that they write.
};

// Gives the kernel its function. Returns whether that runs generated code. `name` is for profilers.
bool implement(Compute& compute, const Box& window, LoopOptions options, const std::string& name);
// The expression, how it is unrolled, and the assembly if there is any.
void print_loops(std::ostream& out, const Compute& compute, const Box& window, LoopOptions options);

// Adds the node's op to the graph of `x`, which is its one input with the channels last. Nothing if
// it is not a built-in op that is told its axes.
std::optional<Value> apply_with_channels_last(const Node& node, const Value& x);

}  // namespace mullion::detail
