#include "mullion/core/tensor.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "mullion/core/detail/aligned_layout.h"
#include "mullion/core/detail/math.h"
#include "mullion/core/detail/memory.h"
#include "mullion/core/detail/overlap.h"
#include "mullion/core/detail/text.h"
#include "mullion/core/detail/view_access.h"

namespace mullion {
namespace {

Padding checked_tensor_padding(const Shape& shape, const Padding& padding) {
  if (padding.rank() == 0) return Padding::filled(shape.rank(), {});
  if (padding.rank() != shape.rank()) {
    detail::fail(ErrorCode::invalid_argument, "the padding ", padding,
                 " needs one entry for each axis of the shape ", shape);
  }
  for (Margin margin : padding) {
    if (margin.before < 0 || margin.after < 0) {
      detail::fail(ErrorCode::invalid_argument, "the padding ", padding, " is negative");
    }
  }
  return padding;
}

detail::Alignment checked_row_alignment(const Shape& shape, const TensorOptions& options) {
  const detail::Alignment rows{options.row_alignment, options.aligned_axis};
  if (rows.bytes < 0 || std::popcount(static_cast<std::uint64_t>(rows.bytes)) > 1) {
    detail::fail(ErrorCode::invalid_argument, "row_alignment must be 0 or a power of two, not ",
                 rows.bytes);
  }
  if (rows.axis != TensorOptions{}.aligned_axis && !rows.fits(shape.rank())) {
    detail::fail(ErrorCode::invalid_argument, "aligned_axis must be an axis of the shape ", shape,
                 " other than the last, not ", rows.axis);
  }
  return rows;
}

}  // namespace

Tensor::Tensor(const Type& type, const Shape& shape, const TensorOptions& options)
    : padding_(checked_tensor_padding(shape, options.padding)) {
  const detail::Alignment rows = checked_row_alignment(shape, options);
  const std::int64_t size = size_of(type.dtype);
  volume(shape);  // Refuses a negative extent, which padding could hide.
  const auto [strides, bytes] =
      detail::aligned_layout(shape_of(grow(box_of(shape), padding_)), size, rows);
  std::int64_t lead = 0;
  for (int axis = 0; bytes > 0 && axis < shape.rank(); ++axis) {
    lead = detail::checked_add(lead, padding_[axis].before * strides[axis] * size);
  }
  const std::int64_t alignment = std::max(rows.bytes, detail::cache_line);
  const std::int64_t slack = alignment - detail::cache_line + (-lead & (detail::cache_line - 1));
  owner_ = detail::allocate(detail::checked_add(bytes, slack));
  std::byte* first = static_cast<std::byte*>(owner_.get()) + lead;
  first += -reinterpret_cast<std::uintptr_t>(first) & (alignment - 1);
  view_ = AnyView(first, type, shape, strides);
}

Tensor::Tensor(const AnyView& view, std::shared_ptr<void> owner)
    : owner_(std::move(owner)), view_(view), padding_(Padding::filled(view.rank(), {})) {
  detail::ViewAccess::box(view_) = box_of(view.shape());
}

Tensor::Tensor(Tensor&& other) noexcept { *this = std::move(other); }

Tensor& Tensor::operator=(Tensor&& other) noexcept {
  owner_ = std::exchange(other.owner_, {});
  view_ = std::exchange(other.view_, {});
  padding_ = std::exchange(other.padding_, {});
  return *this;
}

Tensor Tensor::copy_of(const AnyView& view) {
  Tensor result(view.type(), view.shape());
  copy(result.view(), view);
  return result;
}

Tensor Tensor::from_padded(const AnyView& memory, const Padding& padding,
                           std::shared_ptr<void> owner) {
  const Padding margins = checked_tensor_padding(memory.shape(), padding);
  const auto refuse = [&](const auto&... why) {
    detail::fail(ErrorCode::invalid_argument, "the padded memory ",
                 detail::describe(memory.type(), memory.shape()), why...);
  };
  Box inside = memory.box();
  for (int axis = 0; axis < inside.rank(); ++axis) {
    const auto [before, after] = margins[axis];
    if (before > inside[axis].extent() - after) {
      refuse(" is smaller on axis ", axis, " than its padding ", margins);
    }
    inside[axis] = {inside[axis].lo + before, inside[axis].hi - after};
  }
  if (!memory.is_writable()) {
    refuse(" is read-only, but a run writes borders into padding; bind a crop of the view instead");
  }
  if (detail::may_overlap_itself(memory)) {
    refuse(" has strides ", memory.strides(), ", with which its elements overlap each other");
  }
  AnyView view = memory;
  if (is_empty(memory.box())) {
    detail::ViewAccess::box(view) = inside;
  } else {
    detail::reframe(view, inside);
  }
  Tensor result(view, std::move(owner));
  result.padding_ = margins;
  return result;
}

AnyView Tensor::padded_view() {
  AnyView result = view_;
  const Box box = grow(view_.box(), padding_);
  if (is_empty(box)) {
    detail::ViewAccess::box(result) = box;
  } else {
    detail::reframe(result, box);
  }
  return result;
}

}  // namespace mullion
