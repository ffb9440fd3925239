// dynamic_slice and dynamic_update_slice, whose offsets are read at run time.
#include "mullion/kernels/movement/movement.h"

namespace mullion::detail {
namespace {

void expect_starts(const Value& starts, const Value& x) {
  const int rank = x.shape().rank();
  const bool integers = starts.type() == DType::i32 || starts.type() == DType::i64;
  if (integers && starts.shape() == Shape{rank}) return;
  fail(ErrorCode::invalid_argument, "the starts must be i32[", rank, "] or i64[", rank,
       "], one for each axis of ", describe(x), ", but are ", describe(starts));
}

// The first axis on which `part` is larger than x, or -1.
int oversized_axis(const Shape& part, const Value& x) {
  const Shape shape = x.shape();
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (part[axis] > shape[axis]) return axis;
  }
  return -1;
}

}  // namespace

Operation dynamic_slice_op(OpArgs& args) {
  args.expect_inputs(2);
  const Value& x = args.input(0);
  const Shape sizes = read_shape(args, "sizes");
  expect_entries("sizes", sizes.rank(), x.shape().rank());
  expect_starts(args.input(1), x);
  if (const int axis = oversized_axis(sizes, x); axis >= 0) {
    fail(ErrorCode::invalid_argument, "a size of ", sizes[axis], " does not fit the ",
         x.shape()[axis], " elements on axis ", axis, " of ", describe(x));
  }
  return {DynamicSlice{}, {{{}, x.type(), sizes}}};
}

Operation dynamic_update_slice_op(OpArgs& args) {
  args.expect_inputs(3);
  const Value& x = args.input(0);
  const Value& update = args.input(1);
  expect_alike(x, update);
  expect_starts(args.input(2), x);
  if (const int axis = oversized_axis(update.shape(), x); axis >= 0) {
    fail(ErrorCode::invalid_argument, "the update ", describe(update), " has ",
         update.shape()[axis], " elements on axis ", axis, ", but ", describe(x), " has only ",
         x.shape()[axis]);
  }
  return {DynamicUpdate{}, {{{}, x.type(), x.shape()}}};
}

}  // namespace mullion::detail
