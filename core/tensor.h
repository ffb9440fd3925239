// A Tensor owns zeroed, row-major memory, with optional padding around its shape.
#pragma once

#include <cstdint>
#include <memory>

#include "mullion/core/view.h"

namespace mullion {

struct TensorOptions {
  Padding padding = {};  // Of the tensor's rank, or none.
  // In bytes, a power of two: element 0 of every row is aligned to it. 0 packs the rows. The first
  // element is always aligned to a cache line.
  std::int64_t row_alignment = 0;
  // The axis that counts those rows. It cannot be the last. With -3, the rows of an image of shape
  // [height, width, 3] are aligned and its pixels stay packed.
  int aligned_axis = -2;
};

class Tensor {
 public:
  Tensor() = default;
  Tensor(const Type& type, const Shape& shape, const TensorOptions& options = {});
  // Takes over memory that `owner` keeps alive, such as a mapped file.
  Tensor(const AnyView& view, std::shared_ptr<void> owner);
  Tensor(Tensor&& other) noexcept;
  Tensor& operator=(Tensor&& other) noexcept;
  ~Tensor() = default;

  // A dense copy.
  static Tensor copy_of(const AnyView& view);
  // The part of `memory` that lies inside `padding`, such as the picture in a camera's buffer.
  // Nothing is copied, and a run may overwrite the padding. Without an `owner` to keep it alive,
  // the memory must outlive the tensor.
  static Tensor from_padded(const AnyView& memory, const Padding& padding,
                            std::shared_ptr<void> owner = {});

  const Type& type() const { return view_.type(); }
  Shape shape() const { return view_.shape(); }
  const Padding& padding() const { return padding_; }  // Of the tensor's rank.

  AnyView view() { return view_; }
  AnyView view() const { return view_.read_only(); }
  template <class T>
  View<T> view() {
    return View<T>(view_);
  }
  template <class T>
  View<const T> view() const {
    return View<const T>(view_);
  }
  // With the padding: its box reaches below 0 and past the shape.
  AnyView padded_view();

 private:
  std::shared_ptr<void> owner_;
  AnyView view_;
  Padding padding_;
};

}  // namespace mullion
