#include "mullion/windows/detail/broadcast.h"

#include <algorithm>

#include "mullion/core/detail/text.h"
#include "mullion/windows/detail/graph_data.h"

namespace mullion::detail {
namespace {

// The last axis on which the shapes disagree, as a negative number, or 0 if there is none.
int clashing_axis(const Shape& a, const Shape& b) {
  for (int axis = -1; axis >= -std::min(a.rank(), b.rank()); --axis) {
    const std::int64_t first = a[a.rank() + axis];
    const std::int64_t second = b[b.rank() + axis];
    if (first != second && first != 1 && second != 1) return axis;
  }
  return 0;
}

[[noreturn]] void refuse_broadcast(const std::string& a, const std::string& b, int axis) {
  fail(ErrorCode::invalid_argument, "cannot broadcast ", a, " with ", b, ": on axis ", axis,
       " the extents must be equal, or one of them 1");
}

}  // namespace

Shape broadcast_shape(const Shape& a, const Shape& b) {
  if (const int axis = clashing_axis(a, b)) refuse_broadcast(text(a), text(b), axis);
  Shape longer = a.rank() < b.rank() ? b : a;
  const Shape& shorter = a.rank() < b.rank() ? a : b;
  for (int axis = 0; axis < shorter.rank(); ++axis) {
    std::int64_t& extent = longer[longer.rank() - shorter.rank() + axis];
    if (extent == 1) extent = shorter[axis];
  }
  return longer;
}

Shape broadcast_shape(std::span<const Value> inputs) {
  Shape shape;
  for (std::size_t k = 0; k < inputs.size(); ++k) {
    const TensorInfo& input = GraphAccess::info(inputs[k]);
    for (const Value& value : inputs.first(k)) {
      const TensorInfo& earlier = GraphAccess::info(value);
      const int axis = clashing_axis(earlier.shape, input.shape);
      if (axis != 0) refuse_broadcast(describe(earlier), describe(input), axis);
    }
    shape = broadcast_shape(shape, input.shape);
  }
  return shape;
}

Read broadcast_read(const Shape& input, const Shape& domain) {
  Read read;
  if (input == domain) return read;
  for (int axis = 0; axis < input.rank(); ++axis) {
    const bool stretched = input[axis] != domain[domain.rank() - input.rank() + axis];
    read.window.push_back(stretched ? AxisWindow::fixed({0, 1}) : AxisWindow{});
  }
  return read;
}

}  // namespace mullion::detail
