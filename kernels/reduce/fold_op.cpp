// Sums, means, maxima and minima: their choice of order, and the loops of a call.
//
// The partial results of a sum of floats are f64. Those of a mean are also divided by a power of
// two that is over twice the length, so that their sum is finite. That is exact, unless the mean is
// near the least normal f64.
#include <algorithm>
#include <cmath>
#include <utility>

#include "mullion/core/detail/walk.h"
#include "mullion/kernels/reduce/reduce.h"
#include "mullion/kernels/reduce/reducer.h"
#include "mullion/kernels/services.h"
#include "mullion/kernels/simd/dispatch.h"
#include "mullion/windows/expression/builder.h"

namespace mullion::detail {
namespace {

// The least power of two that is no less than `count`.
double power_above(std::int64_t count) {
  return std::exp2(std::ceil(std::log2(static_cast<double>(count))));
}

Expression fold_expression(const ReducedAxes& axes, DType type, Reduction kind) {
  ExpressionBuilder builder;
  const double power = power_above(axes.length);
  Expr total;
  Expr scaled;  // The sum of a mean again, from elements so small that it cannot overflow.
  for (const Tap& tap : sequence_taps(axes)) {
    const Expr x = builder.tap(type, tap);
    if (kind == Reduction::mean) {
      const Expr factor = x.number(1 / power);
      scaled = total.id < 0 ? x * factor : apply(Opcode::fma, x, factor, scaled);
    }
    total = total.id < 0             ? x
            : kind == Reduction::max ? maximum(total, x)
            : kind == Reduction::min ? minimum(total, x)
                                     : total + x;
  }
  if (kind == Reduction::mean) {
    const auto length = static_cast<double>(axes.length);
    const Expr finite = magnitude(total) < total.number(INFINITY);
    total = length == power ? select(finite, total * total.number(1 / power), scaled)
                            : select(finite, total, scaled) / select(finite, total.number(length),
                                                                     total.number(length / power));
  }
  return builder.finish({&total.id, 1});
}

// Reduces whole sequences, or else each block of them.
class FoldKernel {
 public:
  FoldKernel(const ReducedAxes& axes, const Folds& folds, double divisor, const Shape& block = {})
      : axes_(axes), folds_(folds), divisor_(divisor), block_(block) {
    choose_order();
  }

  // The channels of a sequence that is read along are reduced together.
  void install(Compute& compute) const {
    for (int axis = first_channel_; axis < axes_.operand.rank(); ++axis)
      compute.unsplit[axis] = true;
    compute.kernel.run = *this;
  }

  void operator()(const Call& call) const {
    // Short blocks at the ends of rows are taken with their rows, so memory is read in one sweep.
    int ragged = block_.rank() - 1;
    while (ragged > 0 && !has_short_block(call.tile, ragged)) --ragged;
    Box bands = call.tile;
    for (int axis = 0; axis < bands.rank(); ++axis) {
      bands[axis] = {0, axis < ragged ? ceil_div(bands[axis].extent(), band_extent(axis)) : 1};
    }
    for_each_index(bands, [&](const Index& band) {
      Box part = call.tile;
      for (int axis = 0; axis < ragged; ++axis) {
        part[axis].lo += band[axis] * band_extent(axis);
        part[axis].hi = std::min(part[axis].hi, part[axis].lo + band_extent(axis));
      }
      if (ragged >= 0 && has_short_block(part, ragged)) {
        const Interval all = part[ragged];
        part[ragged].hi = round_down(all.hi, block_[ragged]);
        reduce_part(call.inputs[0], call.outputs[0], part);
        part[ragged] = {part[ragged].hi, all.hi};
      }
      reduce_part(call.inputs[0], call.outputs[0], part);
    });
  }

 private:
  // Vectors run along the sequences where neighbouring results are too few to fill one, and either
  // the sequences lie in long pieces or there are few results at all.
  void choose_order() {
    const Shape& shape = axes_.operand;
    const auto span_back = [&](int& axis, bool reduced) {
      std::int64_t elements = 1;
      while (axis > 0 && (shape[axis - 1] == 1 || axes_.reduced[axis - 1] == reduced)) {
        elements *= shape[--axis];
      }
      return elements;
    };
    int axis = shape.rank();
    const std::int64_t channels = span_back(axis, false);
    const int first_channel = axis;
    const std::int64_t piece = span_back(axis, true);
    const std::int64_t lanes = max_vector_bytes / folds_.size;
    const std::int64_t enough = channels > 1 ? 64 : std::max<std::int64_t>(8, lanes);
    stretch_ = volume(axes_.result) < 16 ? axes_.length : piece;
    along_ = channels <= max_reduce_channels && stretch_ >= enough;
    if (!along_) return;
    first_channel_ = first_channel;
    interleaved_ = channels > 1;
  }

  // How many elements of a sequence with these extents are combined before they join its total. The
  // rows may lie apart, so each is taken on its own if it is long enough.
  std::int64_t piece_of(const Shape& extents, std::int64_t length) const {
    const std::int64_t long_row = 4096 / folds_.size;
    std::int64_t row = 1;
    for (int axis = std::min(first_channel_, extents.rank()) - 1; axis >= 0; --axis) {
      if (!axes_.reduced[axis] && axes_.operand[axis] > 1) break;
      row *= extents[axis];
      if (row >= long_row || extents[axis] < axes_.operand[axis]) break;
    }
    const std::int64_t most = max_reduce_piece_bytes / folds_.size;
    if (row < long_row / 4) return std::min({stretch_, length, most});
    // A piece that went on into the next row would have to be gathered.
    const std::int64_t fewest = ceil_div(row, most);
    for (std::int64_t pieces = fewest; pieces < fewest + 8; ++pieces) {
      if (row % pieces == 0) return row / pieces;
    }
    return most;
  }

  // Whether the box has a short block after whole ones.
  bool has_short_block(const Box& box, int axis) const {
    return block_[axis] > 0 && box[axis].extent() > block_[axis] &&
           box[axis].hi % block_[axis] != 0;
  }
  std::int64_t band_extent(int axis) const { return std::max<std::int64_t>(block_[axis], 1); }

  // All the blocks of a part have the same extents.
  void reduce_part(const AnyView& in, const AnyView& out, const Box& part) const {
    ReduceTile tile{.folds = folds_,
                    .in = address(in, corner_of(part)),
                    .out = ViewAccess::bytes(out),
                    .divisor = divisor_,
                    .interleaved = interleaved_};
    Shape extents = shape_of(part);  // Of one sequence, on the reduced axes.
    for (int axis = part.rank() - 1; axis >= 0; --axis) {
      const std::int64_t stride = in.strides()[axis] * folds_.size;
      const int to = block_.rank() > 0 ? axis : axes_.result_axes[axis];
      const std::int64_t out_stride = to < 0 ? 0 : out.strides()[to] * folds_.result_size;
      if (!axes_.reduced[axis]) {
        tile.out += (part[axis].lo - out.box()[to].lo) * out_stride;
        (axis < first_channel_ ? tile.kept : tile.channels)
            .add({extents[axis], stride, out_stride});
        continue;
      }
      if (block_.rank() > 0) {
        tile.out += (part[axis].lo / block_[axis] - out.box()[axis].lo) * out_stride;
        tile.kept.add({ceil_div(extents[axis], block_[axis]), block_[axis] * stride, out_stride});
        extents[axis] = std::min(extents[axis], block_[axis]);
      }
      tile.reduced.add({extents[axis], stride});
      tile.length *= extents[axis];
    }
    if (along_ && !interleaved_) tile.piece = piece_of(extents, tile.length);
    if (!(along_ ? reduce_along(tile) : reduce_across(tile))) retake_overflowed_means(tile);
  }

  ReducedAxes axes_;
  Folds folds_;
  double divisor_;
  Shape block_;  // Of rank 0 for whole sequences.
  bool along_ = false;
  int first_channel_ = max_rank;  // With `along_`, the kept axes from here on are channels.
  bool interleaved_ = false;
  std::int64_t stretch_ = 1;
};

}  // namespace

Compute sum_kernel(const ReducedAxes& axes, DType from, DType to) {
  Compute compute = reduction_kernel(axes, from, to);
  FoldKernel(axes, find_folds(from, Reduction::sum, to), 1).install(compute);
  return compute;
}

Operation fold_operation(const OpArgs& args, const ReducedAxes& axes, Reduction kind) {
  const Type type = args.input(0).type();
  if (suits_expression(axes, most_planes)) {
    return expression_operation(args, fold_expression(axes, type.dtype, kind),
                                {sequence_read(axes)}, type, axes.result);
  }
  const auto length = static_cast<double>(axes.length);
  Compute whole = reduction_kernel(axes, type, type);
  FoldKernel(axes, find_folds(type.dtype, kind, type.dtype), length).install(whole);

  const bool adds_floats =
      is_float(type.dtype) && (kind == Reduction::sum || kind == Reduction::mean);
  const DType partial = adds_floats ? DType::f64 : type.dtype;
  const Shape block = reduction_block(axes, size_of(type.dtype), size_of(partial));
  if (block.rank() > 0) {
    const double scale = 2 * power_above(axes.length);
    Carry carry = reduction_parts(whole, axes, block, {partial}, type);
    FoldKernel(axes, find_folds(type.dtype, kind, partial), scale, block)
        .install(carry.parts[0].compute);
    FoldKernel(axes.of_blocks(block), find_folds(partial, kind, type.dtype), length / scale)
        .install(carry.parts[1].compute);
    whole.carry = std::make_shared<const Carry>(std::move(carry));
  }
  return {std::move(whole), {{{}, type, axes.result}}};
}

}  // namespace mullion::detail
