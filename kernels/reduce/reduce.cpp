// The reduce op: its windows, its choice of order, and the loops of a call.

#include <algorithm>
#include <cstring>
#include <utility>

#include "mullion/core/detail/text.h"
#include "mullion/core/detail/view_access.h"
#include "mullion/kernels/detail/op.h"
#include "mullion/kernels/ops.h"
#include "mullion/kernels/reduce/reducer.h"
#include "mullion/kernels/simd/dispatch.h"

namespace mullion {
namespace detail {
namespace {

struct ReduceKernel {
  Folds folds;
  PerAxis<int> output_axes;  // For each axis of the input; -1 if it is reduced.
  std::int64_t length = 1;
  bool along = false;
  int first_channel = max_rank;  // With `along`, the kept axes from here on are channels.
  bool interleaved = false;
  std::int64_t block = 1;

  void operator()(const Call& call) const {
    const AnyView& in = call.inputs[0];
    const AnyView& out = call.outputs[0];
    ReduceTile tile{.folds = folds,
                    .in = ViewAccess::bytes(in),
                    .out = ViewAccess::bytes(out),
                    .length = length,
                    .interleaved = interleaved,
                    .block = block};
    for (int axis = in.rank() - 1; axis >= 0; --axis) {
      const int kept = output_axes[axis];
      const ReduceLoop loop{in.box()[axis].extent(), in.strides()[axis] * folds.size,
                            kept < 0 ? 0 : out.strides()[kept] * folds.size};
      (kept < 0 ? tile.reduced : (axis < first_channel ? tile.kept : tile.channels)).add(loop);
    }
    if (!(along ? reduce_along(tile) : reduce_across(tile))) retake_overflowed_means(tile);
  }
};

// The sum over an empty axis.
void write_zeros(const Call& call) {
  const AnyView& out = call.outputs[0];
  const int size = size_of(out.dtype());
  ReduceLoops loops;
  for (int axis = out.rank() - 1; axis >= 0; --axis) {
    loops.add({out.box()[axis].extent(), 0, out.strides()[axis] * size});
  }
  ReduceCursor cursor(loops, 0);
  do {
    std::memset(ViewAccess::bytes(out) + cursor.out(), 0, size);
  } while (cursor.advance());
}

// Vectors run along the sequences where neighbouring results are too few to fill one, and either
// the sequences lie in long pieces or there are few results at all. The shape is not empty.
void choose_order(ReduceKernel& kernel, const Shape& shape) {
  const auto span_back = [&](int& axis, bool reduced) {
    std::int64_t elements = 1;
    while (axis > 0 && (shape[axis - 1] == 1 || (kernel.output_axes[axis - 1] < 0) == reduced)) {
      elements *= shape[--axis];
    }
    return elements;
  };
  int axis = shape.rank();
  const std::int64_t channels = span_back(axis, false);
  const int first_channel = axis;
  const std::int64_t piece = span_back(axis, true);
  const std::int64_t results = volume(shape) / kernel.length;
  const std::int64_t lanes = max_vector_bytes / kernel.folds.size;
  const std::int64_t enough = channels > 1 ? 64 : std::max<std::int64_t>(8, lanes);
  const std::int64_t stretch = results < 16 ? kernel.length : piece;
  kernel.along = channels <= max_reduce_channels && stretch >= enough;
  if (!kernel.along) return;
  kernel.first_channel = first_channel;
  kernel.interleaved = channels > 1;
  kernel.block = std::min(stretch, max_reduce_block_bytes / kernel.folds.size);
}

void check_reduction(const Value& x, Reduction kind, const std::vector<int>& axes) {
  expect_arithmetic(x);
  if (kind == Reduction::mean && !is_float(x.type().dtype)) {
    fail(ErrorCode::invalid_argument, "a mean needs floats, but got ", describe(x),
         "; cast it to f32 or f64");
  }
  for (const int axis : axes) {
    if (kind != Reduction::sum && x.shape()[axis] == 0) {
      fail(ErrorCode::invalid_argument, "axis ", axis, " of ", describe(x),
           " is empty, and only a sum has a value over no elements");
    }
  }
}

// Declares the windows and the output, and notes where each axis goes.
Kernel declare_reduction(const Value& x, const std::vector<int>& axes, bool keep_dims,
                         PerAxis<int>& output_axes) {
  const Shape shape = x.shape();
  Read read;
  Shape result;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    const bool reduced = std::find(axes.begin(), axes.end(), axis) != axes.end();
    output_axes.push_back(reduced ? -1 : result.rank());
    read.window.push_back(reduced ? AxisWindow::whole() : AxisWindow{.domain_axis = result.rank()});
    if (!reduced || keep_dims) result.push_back(reduced ? 1 : shape[axis]);
  }
  return {.reads = {read}, .writes = {{.type = x.type(), .shape = result}}, .domain = result};
}

}  // namespace

Operation reduce_op(OpArgs& args) {
  expect_fields(args, {"kind", "axes", "keep_dims"});
  args.expect_inputs(1);
  const Value& x = args.input(0);
  const auto kind =
      static_cast<Reduction>(read_choice(args, "kind", {"sum", "mean", "max", "min"}));
  const std::vector<int> axes = read_axes(args, x, args.integers("axes").size());
  check_reduction(x, kind, axes);
  if (is_half(x)) return {.in_f32 = true};

  const Shape shape = x.shape();
  ReduceKernel body{.folds = find_folds(x.type().dtype, kind)};
  Kernel kernel =
      declare_reduction(x, axes, args.has("keep_dims") && args.flag("keep_dims"), body.output_axes);
  kernel.run = write_zeros;
  if (volume(shape) > 0) {
    for (const int axis : axes) body.length *= shape[axis];
    choose_order(body, shape);
    for (int axis = body.first_channel; axis < shape.rank(); ++axis) {
      const int kept = body.output_axes[axis];
      if (kept >= 0) kernel.options.unsplit_axes.push_back(kept);
    }
    kernel.options.cost = 0.01 * body.folds.size * static_cast<double>(body.length + 1);
    kernel.run = body;
  }
  return compute(args, std::move(kernel));
}

}  // namespace detail

Value reduce(const Value& x, Reduction kind, const Axes& axes, const ReduceOptions& options) {
  constexpr const char* kinds[] = {"sum", "mean", "max", "min"};
  const auto index = static_cast<std::size_t>(kind);
  Attributes attributes = {{"kind", index < std::size(kinds) ? kinds[index] : "?"},
                           {"axes", Attribute::List(axes.begin(), axes.end())}};
  if (options.keep_dims) attributes.emplace_back("keep_dims", true);
  return detail::apply_built_in("reduce", {x}, std::move(attributes))[0];
}

}  // namespace mullion
