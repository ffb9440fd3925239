// Dense, zeroed memory for one box of a tensor, in that tensor's coordinates.
#pragma once

#include <cstdint>
#include <memory>

#include "mullion/core/detail/math.h"
#include "mullion/core/detail/memory.h"
#include "mullion/core/detail/walk.h"

namespace mullion::detail {

class OwnedBox {
 public:
  OwnedBox(const Type& type, const Box& box)
      : bytes_(checked_mul(volume(box), size_of(type.dtype))) {
    expect_memory(static_cast<double>(bytes_), "a box of a tensor");
    memory_ = allocate(bytes_);
    view_ = AnyView(memory_.get(), type, shape_of(box)).placed_at(corner_of(box));
  }

  const AnyView& view() const { return view_; }
  std::int64_t bytes() const { return bytes_; }

 private:
  std::int64_t bytes_;
  std::shared_ptr<void> memory_;
  AnyView view_;
};

}  // namespace mullion::detail
