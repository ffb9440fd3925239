// Views of cv::Mat, and the reverse. Nothing is copied and nothing is owned, so the memory must
// outlive the result. Link OpenCV's core module yourself; Mullion does not depend on it.
#pragma once

#include <array>
#include <climits>
#include <opencv2/core.hpp>
#include <string>

#include "mullion/core/error.h"
#include "mullion/core/view.h"

namespace mullion {
namespace detail {

// Indexed by OpenCV's depth, from CV_8U to CV_16F.
inline constexpr std::array<DType, 8> opencv_dtypes = {
    DType::u8, DType::i8, DType::u16, DType::i16, DType::i32, DType::f32, DType::f64, DType::f16};

inline int opencv_depth(DType dtype) {
  for (int depth = 0; depth < std::ssize(opencv_dtypes); ++depth) {
    if (opencv_dtypes[depth] == dtype) return depth;
  }
  throw Error(ErrorCode::unsupported, "a cv::Mat cannot hold " + std::string(name_of(dtype)));
}

}  // namespace detail

// [rows, cols] if it has one channel, and [rows, cols, channels] otherwise; likewise with more
// dimensions. A region of interest is a view of just that region.
inline AnyView view_of(cv::Mat& mat) {
  if (mat.depth() >= std::ssize(detail::opencv_dtypes)) {
    throw Error(ErrorCode::unsupported, "unknown cv::Mat depth " + std::to_string(mat.depth()));
  }
  const DType dtype = detail::opencv_dtypes[mat.depth()];
  if (mat.dims == 0) return {mat.data, dtype, {0, 0}};
  Shape shape;
  Index strides;
  for (int axis = 0; axis < mat.dims; ++axis) {
    shape.push_back(mat.size[axis]);
    strides.push_back(static_cast<std::int64_t>(mat.step1(axis)));
  }
  if (mat.channels() > 1) {
    shape.push_back(mat.channels());
    strides.push_back(1);
  }
  return {mat.data, dtype, shape, strides};
}
inline AnyView view_of(cv::Mat&& mat) { return view_of(mat); }
inline AnyView view_of(const cv::Mat& mat) { return view_of(cv::Mat(mat)).read_only(); }

// Rank 1 is one row. The last axis of rank 3 is the channels, if OpenCV allows so many. Throws if
// OpenCV cannot express the strides. It has no read-only matrices: do not write through one that
// was made from a read-only view.
inline cv::Mat to_mat(const AnyView& view) {
  const Shape shape = view.shape();
  const bool image = view.rank() == 3 && shape[2] >= 1 && shape[2] <= CV_CN_MAX;
  const int channels = image ? static_cast<int>(shape[2]) : 1;
  const int lead = view.rank() < 2 ? 2 - view.rank() : 0;
  const int dims = image ? 2 : view.rank() + lead;
  std::array<int, max_rank> sizes = {1, 1};
  std::array<std::size_t, max_rank> steps = {};
  std::int64_t least = 1;  // The stride that the next axis out would have with no gap.
  for (int axis = view.rank() - 1; axis >= 0; --axis) {
    const std::int64_t stride =
        shape[axis] > 1 && !is_empty(view.box()) ? view.strides()[axis] : least;
    if (shape[axis] > INT_MAX || stride < least || (axis + lead >= dims - 1 && stride != least)) {
      throw Error(ErrorCode::unsupported,
                  "a cv::Mat cannot have this view's extent or stride on axis " +
                      std::to_string(axis) + "; copy it with Tensor::copy_of");
    }
    sizes[axis + lead] = static_cast<int>(shape[axis]);
    steps[axis + lead] = stride * size_of(view.dtype());
    least = stride * shape[axis];
  }
  const int type = CV_MAKETYPE(detail::opencv_depth(view.dtype()), channels);
  return {dims, sizes.data(), type, const_cast<void*>(view.data()),
          lead > 0 ? nullptr : steps.data()};
}

}  // namespace mullion
