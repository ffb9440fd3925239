// Views of Eigen's matrices and tensors, and the reverse. Nothing is copied and nothing is owned.
//
// Indices keep their meaning: element (i, j) is the same in both. Eigen is column-major by default,
// which gives a view whose last stride is not 1. Plan with Layout::any for it, or use RowMajor.
#pragma once

#include <Eigen/Core>
#include <string>
#include <type_traits>
#include <unsupported/Eigen/CXX11/Tensor>

#include "mullion/core/error.h"
#include "mullion/core/view.h"

namespace mullion {
namespace detail {

// Const if the object or its elements are.
template <class Object>
using EigenElement = std::remove_pointer_t<decltype(std::declval<Object&>().data())>;

template <class Object>
concept EigenDense = requires(Object& object) {
  object.data();
  object.rowStride();
};

template <class Object>
concept EigenTensor = requires(Object& object) {
  object.data();
  object.dimension(0);
  std::remove_cvref_t<Object>::NumIndices;
};

template <class Like, class Plain>
using ConstLike = std::conditional_t<std::is_const_v<Like>, const Plain, Plain>;

inline void expect_eigen_rank(const AnyView& view, int rank) {
  if (view.rank() == rank) return;
  throw Error(ErrorCode::invalid_argument, "expected a view of rank " + std::to_string(rank) +
                                               ", but found rank " + std::to_string(view.rank()));
}

}  // namespace detail

// A matrix, an array, a map or a block. What is a vector at compile time has rank 1.
template <detail::EigenDense Object>
View<detail::EigenElement<Object>> view_of(Object&& object) {
  using Plain = std::remove_cvref_t<Object>;
  static_assert(
      std::is_reference_v<Object> || !std::is_base_of_v<Eigen::PlainObjectBase<Plain>, Plain>,
      "the view would outlive this temporary");
  if constexpr (Plain::IsVectorAtCompileTime) {
    return {object.data(), {object.size()}, {object.innerStride()}};
  } else {
    return {
        object.data(), {object.rows(), object.cols()}, {object.rowStride(), object.colStride()}};
  }
}

// An Eigen::Tensor or a TensorMap.
template <detail::EigenTensor Object>
View<detail::EigenElement<Object>> view_of(Object&& tensor) {
  using Plain = std::remove_cvref_t<Object>;
  Shape shape;
  Index column_major;
  for (int axis = 0; axis < Plain::NumIndices; ++axis) {
    column_major.push_back(volume(shape));
    shape.push_back(tensor.dimension(axis));
  }
  const bool row_major = static_cast<int>(Plain::Layout) == static_cast<int>(Eigen::RowMajor);
  return {tensor.data(), shape, row_major ? dense_strides(shape) : column_major};
}

// A view of rank 2, with any strides, as an Eigen::Map.
template <class T>
auto to_eigen_matrix(const View<T>& view) {
  using Plain =
      Eigen::Matrix<std::remove_const_t<T>, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
  using Strides = Eigen::Stride<Eigen::Dynamic, Eigen::Dynamic>;
  detail::expect_eigen_rank(view, 2);
  return Eigen::Map<detail::ConstLike<T, Plain>, Eigen::Unaligned, Strides>(
      view.data(), view.shape()[0], view.shape()[1], Strides(view.strides()[0], view.strides()[1]));
}

// A dense view as a row-major Eigen::TensorMap, which has no strides.
template <int rank, class T>
auto to_eigen_tensor(const View<T>& view) {
  using Plain = Eigen::Tensor<std::remove_const_t<T>, rank, Eigen::RowMajor>;
  detail::expect_eigen_rank(view, rank);
  const Shape shape = view.shape();
  const Index dense = dense_strides(shape);
  Eigen::array<Eigen::Index, rank> extents;
  for (int axis = 0; axis < rank; ++axis) {
    if (shape[axis] > 1 && volume(shape) > 0 && view.strides()[axis] != dense[axis]) {
      throw Error(ErrorCode::unsupported,
                  "an Eigen tensor must be dense; copy this view with Tensor::copy_of");
    }
    extents[axis] = shape[axis];
  }
  return Eigen::TensorMap<detail::ConstLike<T, Plain>>(view.data(), extents);
}

}  // namespace mullion
