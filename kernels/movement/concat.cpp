// concat, stack and roll: ops that lay whole blocks side by side.
#include <utility>

#include "mullion/core/detail/math.h"
#include "mullion/kernels/movement/movement.h"

namespace mullion::detail {
namespace {

void expect_joinable(const Value& first, const Value& part, int axis) {
  expect_alike(first, part);
  const Shape& needed = GraphAccess::info(first).shape;
  const Shape& found = GraphAccess::info(part).shape;
  for (int other = 0; other < needed.rank(); ++other) {
    if (other == axis || found[other] == needed[other]) continue;
    fail(ErrorCode::invalid_argument, describe(part), " has ", found[other], " elements on axis ",
         other, ", but ", describe(first), " has ", needed[other], "; only axis ", axis,
         " may differ");
  }
}

}  // namespace

Operation concat_op(OpArgs& args) {
  const Value& first = args.input(0);
  const int axis = checked_axis(args.integer("axis"), first);
  IndexMap map{.domain = first.shape()};
  map.domain[axis] = 0;
  for (std::size_t k = 0; k < args.inputs().size(); ++k) {
    expect_joinable(first, args.input(k), axis);
    IndexMap part = identity_map(args.input(k).shape());
    for (Product& product : part.products) {
      product.source = static_cast<int>(k);
      product.axes[axis].runs.front().at = map.domain[axis];
      map.products.push_back(std::move(product));
    }
    map.domain[axis] = checked_add(map.domain[axis], part.domain[axis]);
  }
  return moved(first, std::move(map));
}

Operation stack_op(OpArgs& args) {
  const Value& first = args.input(0);
  const Shape shape = first.shape();
  const int rank = shape.rank() + 1;
  const std::int64_t given = args.integer("axis");
  if (given < -rank || given >= rank) {
    fail(ErrorCode::invalid_argument, "axis ", given, " is out of range for a stack of ",
         describe(first), ", which has ", rank, rank == 1 ? " axis" : " axes");
  }
  const int axis = static_cast<int>(given < 0 ? given + rank : given);
  IndexMap map;
  for (int a = 0; a < rank; ++a) {
    map.domain.push_back(a == axis ? std::ssize(args.inputs()) : shape[a < axis ? a : a - 1]);
  }
  for (int k = 0; k < map.domain[axis]; ++k) {
    const Value& part = args.input(k);
    expect_alike(first, part);
    if (part.shape() != shape) {
      fail(ErrorCode::invalid_argument, describe(first), " and ", describe(part),
           " differ in shape");
    }
    for (Product& product : identity_map(shape).products) {
      product.source = k;
      product.axes.insert(product.axes.begin() + axis, MapAxis{.runs = {{.at = k, .step = 0}}});
      map.products.push_back(std::move(product));
    }
  }
  return moved(first, std::move(map));
}

Operation roll_op(OpArgs& args) {
  const Value& x = only_input(args);
  const std::vector<std::int64_t> shifts = args.integers("shifts");
  const std::vector<int> axes = read_axes(args, x, shifts.size());
  IndexMap map = identity_map(x.shape());
  for (Product& product : map.products) {
    for (std::size_t k = 0; k < axes.size(); ++k) {
      const std::int64_t n = map.domain[axes[k]];
      const std::int64_t shift = floor_mod(shifts[k], n);
      if (shift != 0) product.axes[axes[k]].runs = {{0, shift, n - shift}, {shift, n - shift, 0}};
    }
  }
  return moved(x, std::move(map));
}

}  // namespace mullion::detail
