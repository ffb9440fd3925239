// One instruction over one short row of memory: what runs where the machine has no step for it.
#pragma once

#include <cstdint>

#include "mullion/kernels/elementwise/expression.h"

namespace mullion::detail {

inline constexpr int widest_vector = 64;  // In bytes, on any instruction set.

struct RowArgs {
  void* out;      // May be the same memory as an operand of its element size.
  const void* a;  // Null for the scalar, like the next.
  const void* b;
  std::uint64_t scalar;
  std::int64_t count;  // A whole number of vectors of the narrowest type involved.
};

using RowFunction = void (*)(const RowArgs&);

// These choose the best instruction set at hand.
RowFunction find_arithmetic(const Instruction& instruction);
// For `convert`, `convert_nearest` and `round_to_odd`. It knows only these pairs:
// integers of different sizes, except from under 4 bytes to 8; every type to f32; types of
// 4 and 8 bytes to f64; f32 to f16, bf16 and the integers that fit i32; f64 to those of 4 and 8
// bytes.
RowFunction find_conversion(const Instruction& instruction);

}  // namespace mullion::detail
