// From types known at run time to templates.
#pragma once

#include <cstdint>
#include <type_traits>

#include "mullion/core/type.h"

namespace mullion::detail {

// The widest vector that reductions use. It bounds their stack buffers.
inline constexpr int max_vector_bytes = 32;

// Returns Pick::of<T>(args...) for the C++ type of `type`, which is an integer, f32 or f64.
template <class Pick, class... Args>
auto for_arithmetic_type(DType type, Args... args) {
  switch (type) {
    case DType::i8:
      return Pick::template of<std::int8_t>(args...);
    case DType::i16:
      return Pick::template of<std::int16_t>(args...);
    case DType::i32:
      return Pick::template of<std::int32_t>(args...);
    case DType::i64:
      return Pick::template of<std::int64_t>(args...);
    case DType::u8:
      return Pick::template of<std::uint8_t>(args...);
    case DType::u16:
      return Pick::template of<std::uint16_t>(args...);
    case DType::u32:
      return Pick::template of<std::uint32_t>(args...);
    case DType::u64:
      return Pick::template of<std::uint64_t>(args...);
    case DType::f32:
      return Pick::template of<float>(args...);
    default:
      return Pick::template of<double>(args...);
  }
}

// Signed and unsigned integers wrap alike, and so can share code.
template <class T>
using Wrapping = typename std::conditional_t<std::is_integral_v<T>, std::make_unsigned<T>,
                                             std::type_identity<T>>::type;

}  // namespace mullion::detail
