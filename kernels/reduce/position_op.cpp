// argmax and argmin. No order of comparing changes their results, so the loops follow the strides.
//
// When they are carried, a block's partial results are its extreme and the position of that. The
// second part finds the first block with the extreme of all, and looks its position up.
#include <algorithm>
#include <cstring>

#include "mullion/core/detail/walk.h"
#include "mullion/kernels/reduce/extremes.h"
#include "mullion/kernels/reduce/reduce.h"
#include "mullion/kernels/reduce/reducer.h"
#include "mullion/kernels/services.h"
#include "mullion/kernels/simd/dispatch.h"
#include "mullion/windows/expression/builder.h"

namespace mullion::detail {
namespace {

Expression position_expression(const ReducedAxes& axes, DType type, Reduction kind) {
  ExpressionBuilder builder;
  const std::vector<Tap> taps = sequence_taps(axes);
  Expr best = builder.tap(type, taps[0]);
  Expr at = builder.constant(integer_type(size_of(type), false), 0);
  for (std::size_t k = 1; k < taps.size(); ++k) {
    const Expr x = builder.tap(type, taps[k]);
    const bool greatest = kind == Reduction::max;
    const Expr wins = is_float(type) ? ~(greatest ? x <= best : best <= x) & equals(best, best)
                                     : (greatest ? best < x : x < best);
    at = select(wins, at.bits(k), at);
    best = select(wins, x, best);
  }
  at = convert(at, DType::i64);
  return builder.finish({&at.id, 1});
}

// Visits the first element of each sequence of `in`, and the result for it in `out`.
class Sequences {
 public:
  Sequences(const AnyView& in, int axis, const AnyView& out, const PerAxis<int>& out_axes)
      : along{in.box()[axis].extent(), in.strides()[axis] * size_of(in.dtype())},
        in_(ViewAccess::bytes(in)),
        out_(ViewAccess::bytes(out)) {
    for (int a = in.rank() - 1; a >= 0; --a) {
      if (a == axis) continue;
      kept.add({in.box()[a].extent(), in.strides()[a] * size_of(in.dtype()),
                out.strides()[out_axes[a]] * size_of(out.dtype())});
    }
  }

  // From the loop `first` outwards.
  template <class Visit>
  void visit(int first, const Visit& visit) const {
    ReduceCursor cursor(kept, first);
    do {
      visit(in_ + cursor.in(), reinterpret_cast<std::int64_t*>(out_ + cursor.out()));
    } while (cursor.advance());
  }

  ReduceLoop along;
  ReduceLoops kept;

 private:
  const std::byte* in_;
  std::byte* out_;
};

struct PositionFinder {
  Extremes extremes;
  Folds folds;
  int axis = 0;
  PerAxis<int> out_axes;

  // Positions count from the start of `in`.
  void operator()(const AnyView& in, const AnyView& out) const {
    const Sequences sequences(in, axis, out, out_axes);
    const ReduceLoop along = sequences.along;
    const ReduceLoop across = sequences.kept[0];
    const auto fills_vectors = [&](const ReduceLoop& loop) {
      return loop.in == folds.size && loop.extent * folds.size >= max_vector_bytes;
    };
    if (fills_vectors(across)) {
      sequences.visit(1, [&](const std::byte* first, std::int64_t* at) {
        extremes.down(at, across.out / 8, {first, along.in, along.extent, across.extent});
      });
    } else if (fills_vectors(along)) {
      sequences.visit(0, [&](const std::byte* first, std::int64_t* at) {
        alignas(8) std::byte extreme[8];
        folds.along(extreme, {first, 0, 1, along.extent});
        *at = extremes.find(first, along.extent, extreme);
      });
    } else {
      sequences.visit(0, [&](const std::byte* first, std::int64_t* at) {
        *at = extremes.walk(first, along.in, along.extent);
      });
    }
  }
};

AnyView cropped_on(AnyView view, int axis, Interval span) {
  Box box = view.box();
  box[axis] = span;
  reframe(view, box);
  return view;
}

struct FindInBlocks {
  PositionFinder finder;
  std::int64_t block = 1;

  void operator()(const Call& call) const {
    const int axis = finder.axis;
    for (const std::int64_t number : call.outputs[0].box()[axis]) {
      const std::int64_t lo = number * block;
      const AnyView in =
          cropped_on(call.inputs[0], axis, {lo, std::min(lo + block, call.tile[axis].hi)});
      const AnyView extremes = cropped_on(call.outputs[0], axis, {number, number + 1});
      const AnyView positions = cropped_on(call.outputs[1], axis, {number, number + 1});
      finder(in, positions);
      const std::int64_t width = positions.box().back().extent();
      const std::int64_t pitch = in.strides()[axis];
      for_each_row(positions.box(), [&](Index index) {
        auto* at = reinterpret_cast<std::int64_t*>(address(positions, index));
        std::byte* to = address(extremes, index);
        index[axis] = lo;
        const std::byte* from = address(in, index);
        finder.extremes.pick(to, from, pitch, at, width);
        for (std::int64_t x = 0; x < width; ++x) at[x] += lo;
      });
    }
  }
};

struct FindAmongBlocks {
  PositionFinder finder;

  void operator()(const Call& call) const {
    finder(call.inputs[0], call.outputs[0]);
    const Sequences positions(call.inputs[1], finder.axis, call.outputs[0], finder.out_axes);
    positions.visit(0, [&](const std::byte* first, std::int64_t* at) {
      std::memcpy(at, first + *at * positions.along.in, sizeof(*at));
    });
  }
};

}  // namespace

Operation position_operation(const OpArgs& args, const ReducedAxes& axes, Reduction kind) {
  const Type type = args.input(0).type();
  if (suits_expression(axes, widest_pixel)) {
    return expression_operation(args, position_expression(axes, type.dtype, kind),
                                {sequence_read(axes)}, DType::i64, axes.result);
  }
  const auto axis =
      std::find(axes.reduced.begin(), axes.reduced.end(), true) - axes.reduced.begin();
  PositionFinder finder{find_extremes(type.dtype, kind), find_folds(type.dtype, kind, type.dtype),
                        static_cast<int>(axis), axes.result_axes};
  Compute whole = reduction_kernel(axes, type, DType::i64);
  whole.kernel.options.cost *= 2;
  whole.kernel.run = [finder](const Call& call) { finder(call.inputs[0], call.outputs[0]); };

  const Shape block = reduction_block(axes, size_of(type.dtype), size_of(type.dtype) + 8);
  if (block.rank() > 0) {
    Carry carry = reduction_parts(whole, axes, block, {type.dtype, DType::i64}, DType::i64);
    carry.parts[1].compute.kernel.run = FindAmongBlocks{finder};
    for (int a = 0; a < block.rank(); ++a) finder.out_axes[a] = a;
    carry.parts[0].compute.kernel.run = FindInBlocks{finder, block[finder.axis]};
    whole.carry = std::make_shared<const Carry>(std::move(carry));
  }
  return {std::move(whole), {{{}, DType::i64, axes.result}}};
}

}  // namespace mullion::detail
