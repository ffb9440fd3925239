// Tensors as vectors, to compare.
#pragma once

#include <vector>

#include "mullion/core/detail/walk.h"
#include "mullion/core/tensor.h"

namespace mullion::test {

// In row-major order, whatever the strides are.
template <class T>
std::vector<T> elements_of(const Tensor& tensor) {
  const View<const T> view = tensor.view<T>();
  std::vector<T> elements;
  detail::for_each_index(view.box(), [&](const Index& at) { elements.push_back(view.at(at)); });
  return elements;
}

}  // namespace mullion::test
