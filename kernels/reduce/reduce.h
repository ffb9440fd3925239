// What the kinds of the reduce op have in common. A reduction takes one of three forms, by the
// length of its sequences: a short one is an expression, a long one is carried, and any other is a
// kernel whose tiles span the reduced axes.
#pragma once

#include <cstdint>
#include <vector>

#include "mullion/kernels/detail/op.h"
#include "mullion/kernels/ops.h"
#include "mullion/windows/detail/carry.h"

namespace mullion::detail {

// Which axes of an operand are reduced, and where the others go.
struct ReducedAxes {
  ReducedAxes(const Shape& operand, const PerAxis<bool>& reduced, bool keep_dims);

  // The kept elements behind the last reduced axis. Those are neighbours in memory.
  std::int64_t channels() const;
  // The same reduction of a tensor that has an element for each block.
  ReducedAxes of_blocks(const Shape& block) const;

  Shape operand;
  PerAxis<bool> reduced;
  bool keep_dims;
  Shape result;
  PerAxis<int> result_axes;  // For each axis of the operand; -1 if it is reduced.
  std::int64_t length = 1;   // Of each sequence.
};

// A kernel without a function, over the operand's domain, with the reduced axes unsplit.
Compute reduction_kernel(const ReducedAxes& axes, const Type& from, const Type& to);

// The blocks of a reduction that is worth carrying, or else a shape of rank 0. A partial result has
// `partial_size` bytes.
Shape reduction_block(const ReducedAxes& axes, int element_size, int partial_size);

// Both parts without their functions. Partial results have the operand's axes, and there is a
// tensor of them for each of `partials`.
Carry reduction_parts(const Compute& whole, const ReducedAxes& axes, const Shape& block,
                      const std::vector<DType>& partials, const Type& to);

// Whether the sequences are short, and generated loops can load their elements as vectors. Of those
// that lie side by side, which takes shuffles, a sequence may have up to `most_in_pixel`.
bool suits_expression(const ReducedAxes& axes, std::int64_t most_in_pixel);
// How an expression over the result reads a sequence, and its taps in row-major order.
Read sequence_read(const ReducedAxes& axes);
std::vector<Tap> sequence_taps(const ReducedAxes& axes);

// A sum whose tiles span its sequences. `to` is `from`, or f32 for f64.
Compute sum_kernel(const ReducedAxes& axes, DType from, DType to);

// The sequences are not empty.
Operation fold_operation(const OpArgs& args, const ReducedAxes& axes, Reduction kind);
// The position of the first extreme of `kind`, which is `max` or `min`, along the one reduced axis.
Operation position_operation(const OpArgs& args, const ReducedAxes& axes, Reduction kind);

// An op whose result is all zeros, and depends on no element of its inputs.
Operation zeros_operation(const OpArgs& args, const Type& type, const Shape& shape);

}  // namespace mullion::detail
