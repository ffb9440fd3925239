// transpose, reshape and broadcast: ops that rearrange axes.
#include <algorithm>
#include <utility>

#include "mullion/kernels/movement/movement.h"
#include "mullion/windows/detail/reshape_map.h"

namespace mullion::detail {
namespace {

// `asked`, with its -1 worked out.
Shape completed_shape(const Shape& asked, const Value& x) {
  Shape shape = asked;
  std::int64_t* open = std::find(shape.begin(), shape.end(), -1);
  if (std::count(shape.begin(), shape.end(), -1) > 1) {
    fail(ErrorCode::invalid_argument, "shape ", asked, " has more than one -1");
  }
  const std::int64_t elements = volume(x.shape());
  if (open != shape.end()) {
    *open = 1;
    const std::int64_t known = volume(shape);
    if (known == 0) {
      fail(ErrorCode::invalid_argument, "the -1 in shape ", asked,
           " is ambiguous, because another extent is 0");
    }
    *open = elements / known;
  }
  if (volume(shape) != elements) {
    fail(ErrorCode::invalid_argument, "shape ", asked,
         open == shape.end() ? text(" holds ", volume(shape), " elements, not") : " cannot hold",
         " the ", elements, " elements of ", describe(x));
  }
  return shape;
}

}  // namespace

Operation transpose_op(OpArgs& args) {
  const Value& x = only_input(args);
  const Shape from = x.shape();
  const std::vector<std::int64_t> given = args.integers("perm");
  if (std::ssize(given) != from.rank()) {
    fail(ErrorCode::invalid_argument, R"(field "perm" needs )", from.rank(),
         " entries, one for each axis of ", describe(x), ", but has ", given.size());
  }
  const std::vector<int> perm = distinct_axes(given, x);
  Shape shape;
  for (const int axis : perm) shape.push_back(from[axis]);
  IndexMap map = identity_map(shape);
  for (Product& product : map.products) {
    for (int axis = 0; axis < shape.rank(); ++axis) product.axes[axis].source_axis = perm[axis];
  }
  return moved(x, std::move(map));
}

Operation reshape_op(OpArgs& args) {
  const Value& x = only_input(args);
  const Shape shape = completed_shape(read_shape(args, "shape", -1), x);
  return moved(x, reshape_map(x.shape(), shape), shape);
}

Operation broadcast_op(OpArgs& args) {
  const Value& x = only_input(args);
  const Shape from = x.shape();
  const Shape shape = read_shape(args, "shape");
  const int added = shape.rank() - from.rank();
  if (added < 0) {
    fail(ErrorCode::invalid_argument, "shape ", shape, " has fewer axes than ", describe(x));
  }
  for (int axis = 0; axis < from.rank(); ++axis) {
    if (from[axis] == 1 || from[axis] == shape[added + axis]) continue;
    fail(ErrorCode::invalid_argument, "axis ", axis, " of ", describe(x),
         " needs an extent of 1 or ", shape[added + axis], " to broadcast to ", shape);
  }
  IndexMap map = identity_map(shape);
  for (Product& product : map.products) {
    product.origin = Index::filled(from.rank(), 0);
    for (int axis = 0; axis < shape.rank(); ++axis) {
      const bool follows = axis >= added && from[axis - added] == shape[axis];
      product.axes[axis].source_axis = follows ? axis - added : -1;
      product.axes[axis].runs.front().step = follows ? 1 : 0;
    }
  }
  return moved(x, std::move(map));
}

}  // namespace mullion::detail
