#include "mullion/windows/detail/reshape_map.h"

#include <algorithm>

namespace mullion::detail {

Shape squeezed(const Shape& shape) {
  Shape result;
  for (const std::int64_t extent : shape) {
    if (extent != 1) result.push_back(extent);
  }
  return result;
}

void add_cut(Shape& shape, std::int64_t stride) {
  if (shape.rank() == max_rank) return;
  int axis = shape.rank() - 1;
  for (; axis >= 0 && stride % shape[axis] == 0; --axis) stride /= shape[axis];
  if (axis < 0 || stride == 1 || shape[axis] % stride != 0) return;
  shape[axis] /= stride;
  shape.push_back(stride);
  std::rotate(shape.begin() + axis + 1, shape.end() - 1, shape.end());
}

Shape refined(const Shape& shape, const Shape& other) {
  if (refines(other, shape)) return other;
  Shape result = squeezed(shape);
  std::int64_t stride = 1;
  for (int axis = other.rank() - 1; axis > 0; --axis) add_cut(result, stride *= other[axis]);
  return result;
}

bool refines(const Shape& fine, const Shape& coarse) {
  int next = 0;
  for (const std::int64_t extent : coarse) {
    std::int64_t held = 1;
    while (held < extent) held *= fine[next++];
    if (held != extent) return false;
  }
  return true;
}

Product split_product(const Shape& coarse, const Shape& fine) {
  Product product{.source = 0, .origin = Index::filled(coarse.rank(), 0)};
  product.axes.resize(fine.rank());
  int source_axis = coarse.rank() - 1;
  std::int64_t step = 1;
  for (int axis = fine.rank() - 1; axis >= 0; --axis) {
    if (fine[axis] == 1) {
      product.axes[axis] = {-1, {Run{.step = 0}}};
      continue;
    }
    for (; step == coarse[source_axis]; --source_axis) step = 1;
    product.axes[axis] = {source_axis, {Run{.count = fine[axis], .step = step}}};
    step *= fine[axis];
  }
  return product;
}

IndexMap reshape_map(const Shape& from, const Shape& to) {
  if (from == to || std::find(to.begin(), to.end(), 0) != to.end()) return identity_map(to);
  IndexMap map{.domain = refined(from, to)};
  map.products.push_back(split_product(from, map.domain));
  return map;
}

}  // namespace mullion::detail
