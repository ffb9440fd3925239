// Memory for one view of a kernel, inside a guard band that shows what the kernel touches.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "mullion/core/detail/alignment.h"
#include "mullion/core/tensor.h"

namespace mullion::detail {

// What is put where a kernel should not look.
enum class Filling : std::uint8_t {
  plain,   // Small positive numbers that vary from place to place.
  high,    // The type's greatest value, or infinity.
  low,     // Its least.
  marked,  // For floats, a NaN that no arithmetic makes but most of it passes on.
  poison,  // NaN, true, or bytes of 0xCD.
};

// Sets every element to the filling's first value.
void fill(const AnyView& view, Filling filling);

// The guard band on each axis of a tensor. It narrows as the rank grows, since bands multiply.
Padding guard_band(const Shape& tensor);

class Guarded {
 public:
  Guarded(const Type& type, const Box& box, Padding band, Alignment rows = {});
  // Dense, with no band, and in the view's coordinates.
  static Guarded copy_of(const AnyView& view);

  const AnyView& view() const { return view_; }
  const AnyView& with_band() const { return with_band_; }

  void fill_all(Filling filling);
  void remember();
  // A box around what has changed since `remember`, apart from the elements of `allowed`.
  std::optional<Box> changes(const std::optional<Box>& allowed);

 private:
  Tensor memory_;
  AnyView view_;
  AnyView with_band_;  // Dense.
  std::vector<std::byte> remembered_;
};

// A box around the elements of `part` that differ in `whole`, which covers it. NaNs are all equal.
std::optional<Box> differences(const AnyView& part, const AnyView& whole);

// A box around the f32 or f64 elements that hold the marked NaN.
std::optional<Box> marked_elements(const AnyView& view);

}  // namespace mullion::detail
