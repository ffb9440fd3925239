#include "mullion/core/tensor.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "mullion/core/detail/math.h"
#include "mullion/core/detail/memory.h"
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

// The shape with its padding, and with rows of a whole number of `multiple` elements.
Shape stored_shape(const Shape& shape, const Padding& padding, std::int64_t multiple) {
  volume(shape);  // Refuses a negative extent, which padding could hide.
  Shape stored = shape_of(grow(box_of(shape), padding));
  if (stored.rank() > 1) {
    stored.back() = detail::checked_mul(detail::ceil_div(stored.back(), multiple), multiple);
  }
  return stored;
}

}  // namespace

Tensor::Tensor(const Type& type, const Shape& shape, const TensorOptions& options)
    : padding_(checked_tensor_padding(shape, options.padding)) {
  const std::int64_t rows = options.row_alignment;
  if (rows < 0 || std::popcount(static_cast<std::uint64_t>(rows)) > 1) {
    detail::fail(ErrorCode::invalid_argument, "row_alignment must be 0 or a power of two, not ",
                 rows);
  }
  const std::int64_t size = size_of(type.dtype);
  const Shape stored = stored_shape(shape, padding_, std::max(rows, size) / size);
  const Index strides = dense_strides(stored);
  const std::int64_t bytes = detail::checked_mul(volume(stored), size);
  std::int64_t lead = 0;
  for (int axis = 0; bytes > 0 && axis < shape.rank(); ++axis) {
    lead = detail::checked_add(lead, padding_[axis].before * strides[axis] * size);
  }
  const std::int64_t alignment = std::max(rows, detail::cache_line);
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
