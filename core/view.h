// Strided views of memory that someone else owns.
//
// `box()`, `operator()`, `at` and `crop` are in the coordinates of the view's tensor. `tile`, `row`
// and `scalar` count from the view's own corner. All of them give views of the same memory, with
// the same type and quantisation. Strides count elements, and may be zero or negative.
#pragma once

#include <concepts>
#include <cstdint>
#include <type_traits>

#include "mullion/core/box.h"
#include "mullion/core/type.h"

namespace mullion {

namespace detail {
struct ViewAccess;
}  // namespace detail

// Row-major strides with no gaps.
Index dense_strides(const Shape& shape);

// A view whose element type and constness are known at run time.
class AnyView {
 public:
  AnyView() = default;
  // Dense unless `strides` are given. A pointer to const makes a read-only view.
  AnyView(void* data, const Type& type, const Shape& shape, const Index& strides = {});
  AnyView(const void* data, const Type& type, const Shape& shape, const Index& strides = {});

  // The element at the box's corner.
  const void* data() const { return data_; }
  void* mutable_data() const;  // Throws if the view is read-only.
  bool is_writable() const { return writable_; }
  const Type& type() const { return type_; }
  DType dtype() const { return type_.dtype; }
  int rank() const { return box_.rank(); }
  const Box& box() const { return box_; }
  Shape shape() const { return shape_of(box_); }
  const Index& strides() const { return strides_; }

  // These throw if they would leave the view.
  AnyView crop(const Box& box) const;
  AnyView tile(const Index& corner, const Shape& shape) const;
  // The elements with this index on the first axis. The rank stays, so they keep their coordinates.
  AnyView row(std::int64_t index) const;
  // A view of one element.
  AnyView scalar(const Index& index) const;

  // The same memory, as the part of a larger tensor that starts at `corner`.
  AnyView placed_at(const Index& corner) const;

  AnyView read_only() const;

 private:
  template <class T>
  friend class View;
  friend struct detail::ViewAccess;

  // Throws unless the view has this type, and is writable if `writing`. It looks at the original
  // and not at a copy, so that the compiler can keep a kernel's copies in registers.
  static const AnyView& usable_as(const AnyView& view, DType dtype, bool writing) {
    if (view.dtype() != dtype || (writing && !view.writable_)) view.refuse_use(dtype);
    return view;
  }
  void require_inside(const Index& index) const;
  void* corner() const { return data_; }
  // What `operator()` adds to an offset. It has no branch, so loops vectorise as if it were absent.
  std::int64_t offset_for(int indices) const {
    return static_cast<std::int64_t>(indices != rank()) * miscount_offset_;
  }
  void forbid_writes() { writable_ = false; }
  [[noreturn]] void refuse_use(DType dtype) const;

  void* data_ = nullptr;
  Index strides_;
  Box box_;
  Type type_;
  bool writable_ = false;
  // 0, but in checked mode it sends a wrong number of indices to memory that faults.
  std::int64_t miscount_offset_ = 0;
};

template <class T>
class View : public AnyView {
 public:
  using value_type = std::remove_const_t<T>;

  View() = default;
  View(T* data, const Shape& shape, const Index& strides = {})
      : AnyView(data, dtype_of<T>, shape, strides) {}
  // Throws if the type differs, or if T is not const and the view is read-only.
  explicit View(const AnyView& view) : AnyView(usable_as(view, dtype_of<T>, !std::is_const_v<T>)) {
    if constexpr (std::is_const_v<T>) forbid_writes();
  }
  template <class U>
  requires std::same_as<const U, T> View(const View<U>& view) : AnyView(view) { forbid_writes(); }

  T* data() const { return static_cast<T*>(corner()); }

  // One index per axis. Not checked, for use in loops; `&view(y, x)` is a pointer into a row.
  template <std::integral... Indices>
  T& operator()(Indices... indices) const {
    std::int64_t offset = offset_for(sizeof...(Indices));
    [[maybe_unused]] int axis = 0;
    ((offset += (static_cast<std::int64_t>(indices) - box()[axis].lo) * strides()[axis], ++axis),
     ...);
    return data()[offset];
  }
  // Checked.
  T& at(const Index& index) const {
    require_inside(index);
    std::int64_t offset = 0;
    for (int axis = 0; axis < rank(); ++axis) {
      offset += (index[axis] - box()[axis].lo) * strides()[axis];
    }
    return data()[offset];
  }

  View crop(const Box& box) const { return View(AnyView::crop(box)); }
  View tile(const Index& corner, const Shape& shape) const {
    return View(AnyView::tile(corner, shape));
  }
  View row(std::int64_t index) const { return View(AnyView::row(index)); }
  View scalar(const Index& index) const { return View(AnyView::scalar(index)); }
  View placed_at(const Index& corner) const { return View(AnyView::placed_at(corner)); }
  View<const T> read_only() const { return *this; }
};

// Copies between views of one shape and storage type, which must not overlap.
void copy(const AnyView& to, const AnyView& from);

}  // namespace mullion
