#include "mullion/core/detail/aligned_layout.h"

#include "mullion/core/detail/math.h"
#include "mullion/core/view.h"

namespace mullion::detail {

AlignedLayout aligned_layout(const Shape& shape, std::int64_t element_size, Alignment rows) {
  if (volume(shape) == 0) return {dense_strides(shape), 0};
  const std::int64_t multiple = std::max(rows.bytes, element_size) / element_size;
  const int row_start = rows.row_start(shape.rank());
  Index strides = shape;
  std::int64_t elements = 1;
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    if (axis + 1 == row_start) elements = checked_mul(ceil_div(elements, multiple), multiple);
    strides[axis] = elements;
    elements = checked_mul(elements, shape[axis]);
  }
  return {strides, checked_mul(elements, element_size)};
}

}  // namespace mullion::detail
