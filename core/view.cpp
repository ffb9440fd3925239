#include "mullion/core/view.h"

#include <cstring>
#include <utility>

#include "mullion/core/detail/math.h"
#include "mullion/core/detail/overlap.h"
#include "mullion/core/detail/text.h"
#include "mullion/core/detail/walk.h"

namespace mullion {
namespace {

// Every element's distance from the first, in bytes, must fit, so that indexing needs no checks.
void require_addressable(const Shape& shape, const Index& strides, DType dtype) {
  std::int64_t span = 1;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    const std::int64_t reach = detail::checked_mul(shape[axis] - 1, strides[axis]);
    span = detail::checked_add(span, detail::checked_mul(reach, reach < 0 ? -1 : 1));
  }
  detail::checked_mul(span, size_of(dtype));
}

void require_view_rank(const AnyView& view, int rank, const char* what) {
  if (rank == view.rank()) return;
  detail::fail(ErrorCode::invalid_argument, what, " has rank ", rank, ", but the view of ",
               view.box(), " has rank ", view.rank());
}

template <int size>
void copy_strided(std::byte* to, std::int64_t to_stride, const std::byte* from,
                  std::int64_t from_stride, std::int64_t count) {
  if (to_stride == 1 && from_stride == 1) {
    std::memcpy(to, from, count * size);
    return;
  }
  for (std::int64_t i = 0; i < count; ++i) {
    std::memcpy(to + i * to_stride * size, from + i * from_stride * size, size);
  }
}

// The same elements, with the last axes as one as far as both views allow: [4, 5, 3] with the
// strides [20, 3, 1] is copied as [4, 1, 15].
void join_last_axes(Shape& shape, Index& to_strides, Index& from_strides) {
  const int last = shape.rank() - 1;
  for (int axis = last - 1; axis >= 0; --axis) {
    if (shape[last] == 1) {
      to_strides[last] = to_strides[axis];
      from_strides[last] = from_strides[axis];
    }
    if (to_strides[axis] != shape[last] * to_strides[last] ||
        from_strides[axis] != shape[last] * from_strides[last]) {
      return;
    }
    shape[last] *= std::exchange(shape[axis], 1);
  }
}

}  // namespace

Index dense_strides(const Shape& shape) {
  Index strides = shape;
  const bool empty = volume(shape) == 0;
  std::int64_t stride = 1;
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    strides[axis] = stride;
    // Only an empty shape can overflow here, and nothing is ever reached through its strides.
    if (__builtin_mul_overflow(stride, shape[axis], &stride) && empty) stride = 0;
  }
  return strides;
}

AnyView::AnyView(void* data, const Type& type, const Shape& shape, const Index& strides)
    : data_(data),
      strides_(strides.rank() == 0 ? dense_strides(shape) : strides),
      box_(box_of(shape)),
      type_(type),
      writable_(true) {
  require_view_rank(*this, strides_.rank(), "the list of strides");
  if (volume(shape) == 0) return;
  if (data == nullptr) {
    detail::fail(ErrorCode::invalid_argument, "a view of ", detail::describe(type, shape),
                 " was given a null pointer");
  }
  require_addressable(shape, strides_, type.dtype);
}

AnyView::AnyView(const void* data, const Type& type, const Shape& shape, const Index& strides)
    : AnyView(const_cast<void*>(data), type, shape, strides) {
  writable_ = false;
}

void* AnyView::mutable_data() const { return usable_as(*this, dtype(), true).data_; }

AnyView AnyView::crop(const Box& box) const {
  require_view_rank(*this, box.rank(), "the box");
  for (int axis = 0; axis < rank(); ++axis) {
    const Interval span = box[axis];
    if (span.lo < box_[axis].lo || span.hi > box_[axis].hi || span.hi < span.lo) {
      detail::fail(ErrorCode::out_of_range, span, " is not inside axis ", axis, " of the view of ",
                   box_);
    }
  }
  AnyView result = *this;
  if (is_empty(box)) {
    result.box_ = box;  // Its corner may lie past the memory's end, so the pointer stays.
  } else {
    detail::reframe(result, box);
  }
  return result;
}

AnyView AnyView::tile(const Index& corner, const Shape& shape) const {
  require_view_rank(*this, corner.rank(), "the corner");
  require_view_rank(*this, shape.rank(), "the tile");
  Box box = box_;
  for (int axis = 0; axis < rank(); ++axis) {
    if (corner[axis] < 0 || shape[axis] < 0 || shape[axis] > box_[axis].extent() - corner[axis]) {
      detail::fail(ErrorCode::out_of_range, "a tile of ", shape, " at ", corner, " leaves axis ",
                   axis, " of a view of shape ", this->shape());
    }
    box[axis].lo += corner[axis];
    box[axis].hi = box[axis].lo + shape[axis];
  }
  return crop(box);
}

AnyView AnyView::row(std::int64_t index) const {
  if (rank() == 0 || index < 0 || index >= box_[0].extent()) {
    detail::fail(ErrorCode::out_of_range, "a view of shape ", shape(), " has no row ", index);
  }
  Box box = box_;
  box[0] = {box_[0].lo + index, box_[0].lo + index + 1};
  return crop(box);
}

AnyView AnyView::scalar(const Index& index) const {
  return tile(index, Shape::filled(index.rank(), 1));
}

AnyView AnyView::placed_at(const Index& corner) const {
  if (corner.rank() != rank()) {
    detail::fail(ErrorCode::invalid_argument, "a view of shape ", shape(), " cannot be placed at ",
                 corner);
  }
  AnyView result = *this;
  for (int axis = 0; axis < rank(); ++axis) {
    result.box_[axis] = {corner[axis], detail::checked_add(corner[axis], box_[axis].extent())};
  }
  return result;
}

AnyView AnyView::read_only() const {
  AnyView result = *this;
  result.writable_ = false;
  return result;
}

void AnyView::refuse_use(DType dtype) const {
  if (dtype != this->dtype()) {
    detail::fail(ErrorCode::invalid_argument, "a view of ", detail::describe(type_, shape()),
                 " cannot be used as ", dtype);
  }
  detail::fail(ErrorCode::invalid_argument, "the view of ", detail::describe(type_, shape()),
               " is read-only; view it as const, or copy it with Tensor::copy_of");
}

void AnyView::require_inside(const Index& index) const {
  require_view_rank(*this, index.rank(), "the index");
  if (data_ == nullptr) detail::fail(ErrorCode::out_of_range, "the view has no elements");
  for (int axis = 0; axis < rank(); ++axis) {
    if (index[axis] < box_[axis].lo || index[axis] >= box_[axis].hi) {
      detail::fail(ErrorCode::out_of_range, "the index ", index, " is outside axis ", axis,
                   " of the view of ", box_);
    }
  }
}

void copy(const AnyView& to, const AnyView& from) {
  Shape shape = from.shape();
  if (to.dtype() != from.dtype() || to.shape() != shape) {
    detail::fail(ErrorCode::invalid_argument, "cannot copy ", detail::describe(from.type(), shape),
                 " to ", detail::describe(to.type(), to.shape()));
  }
  auto* target = static_cast<std::byte*>(to.mutable_data());
  const auto* source = static_cast<const std::byte*>(from.data());
  if (is_empty(from.box())) return;
  if (source == nullptr) detail::fail(ErrorCode::invalid_argument, "the view has no elements");
  if (source == target && to.strides() == from.strides()) return;
  if (detail::overlap(to, from)) {
    detail::fail(ErrorCode::invalid_argument, "cannot copy ", detail::describe(from.type(), shape),
                 " to a view that overlaps it; copy it with Tensor::copy_of first");
  }
  const int size = size_of(to.dtype());
  const auto copy_row = size == 1   ? copy_strided<1>
                        : size == 2 ? copy_strided<2>
                        : size == 4 ? copy_strided<4>
                                    : copy_strided<8>;
  if (shape.rank() == 0) return copy_row(target, 1, source, 1, 1);
  Index to_strides = to.strides();
  Index from_strides = from.strides();
  join_last_axes(shape, to_strides, from_strides);
  detail::for_each_row(box_of(shape), [&](const Index& row) {
    std::int64_t to_offset = 0;
    std::int64_t from_offset = 0;
    for (int axis = 0; axis < row.rank(); ++axis) {
      to_offset += row[axis] * to_strides[axis];
      from_offset += row[axis] * from_strides[axis];
    }
    copy_row(target + to_offset * size, to_strides.back(), source + from_offset * size,
             from_strides.back(), shape.back());
  });
}

}  // namespace mullion
