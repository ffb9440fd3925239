// The corner of a dynamic slice or update.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>

#include "mullion/core/detail/view_access.h"

namespace mullion::detail {

// One entry of a vector of i32 or i64, clamped to [0, slack].
inline std::int64_t clamped_start(const AnyView& starts, int axis, std::int64_t slack) {
  const std::byte* at =
      ViewAccess::bytes(starts) + axis * starts.strides()[0] * size_of(starts.dtype());
  const auto read = [&](auto start) {
    std::memcpy(&start, at, sizeof start);
    return std::clamp<std::int64_t>(start, 0, slack);
  };
  return starts.dtype() == DType::i32 ? read(std::int32_t{}) : read(std::int64_t{});
}

}  // namespace mullion::detail
