// Unchecked access to a view's fields, for code that has proved its bounds already.
#pragma once

#include <cstddef>
#include <cstdint>

#include "mullion/core/view.h"

namespace mullion::detail {

struct ViewAccess {
  static void*& data(AnyView& view) { return view.data_; }
  static Box& box(AnyView& view) { return view.box_; }
  static Index& strides(AnyView& view) { return view.strides_; }
  static Type& type(AnyView& view) { return view.type_; }
  static bool& writable(AnyView& view) { return view.writable_; }
  static std::int64_t& miscount_offset(AnyView& view) { return view.miscount_offset_; }
  static std::byte* bytes(const AnyView& view) { return static_cast<std::byte*>(view.data_); }
};

// Moves the view onto `box`, which may reach into memory around it that the caller knows of.
inline void reframe(AnyView& view, const Box& box) {
  std::int64_t offset = 0;
  for (int axis = 0; axis < box.rank(); ++axis) {
    offset += (box[axis].lo - view.box()[axis].lo) * view.strides()[axis];
    ViewAccess::box(view)[axis] = box[axis];
  }
  ViewAccess::data(view) = ViewAccess::bytes(view) + offset * size_of(view.dtype());
}

}  // namespace mullion::detail
