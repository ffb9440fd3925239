#include "mullion/kernels/movement/movement.h"

#include <utility>

namespace mullion::detail {

const Value& only_input(const OpArgs& args) {
  args.expect_inputs(1);
  return args.input(0);
}

std::int64_t read_at_least(OpArgs& args, std::string_view field, std::int64_t least) {
  const std::int64_t value = args.integer(field);
  if (value < least) {
    fail(ErrorCode::invalid_argument, "field ", quote(field), " must be at least ", least,
         ", but is ", value);
  }
  return value;
}

void expect_alike(const Value& a, const Value& b) {
  const TensorInfo& first = GraphAccess::info(a);
  const TensorInfo& second = GraphAccess::info(b);
  const char* difference = nullptr;
  if (first.shape.rank() != second.shape.rank()) difference = "rank";
  if (first.type.quant != second.type.quant) difference = "quantisation";
  if (first.type.dtype != second.type.dtype) difference = "type";
  if (difference == nullptr) return;
  fail(ErrorCode::invalid_argument, describe(a), " and ", describe(b), " differ in ", difference);
}

void select(IndexMap& map, int axis, std::int64_t first, std::int64_t count, std::int64_t step) {
  map.domain[axis] = count;
  if (count == 0) map.products.clear();
  for (Product& product : map.products) {
    product.axes[axis].runs.front() = {
        .count = count, .from = first, .step = count == 1 ? 1 : step};
  }
}

Operation moved(const Value& x, IndexMap map) {
  const Shape shape = map.domain;
  return moved(x, std::move(map), shape);
}

Operation moved(const Value& x, IndexMap map, const Shape& shape) {
  Move move;
  move.maps.push_back(std::move(map));
  return {std::move(move), {{{}, x.type(), shape}}};
}

}  // namespace mullion::detail
