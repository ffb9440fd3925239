// What the elementary functions share. Each is written once for f32 and f64, with two sets of
// constants.
#pragma once

#include <cmath>
#include <initializer_list>
#include <iterator>

#include "mullion/windows/expression/builder.h"

namespace mullion::detail {

inline bool is_single(Expr x) { return x.type() == DType::f32; }
inline int fraction_bits(Expr x) { return is_single(x) ? 23 : 52; }
inline int exponent_bias(Expr x) { return is_single(x) ? 127 : 1023; }
// The constant for x's type.
inline Expr either(Expr x, double single, double twice) {
  return x.number(is_single(x) ? single : twice);
}
// Adding this rounds a float to an integer, which then stands in the low bits of the sum.
inline Expr rounder(Expr x) { return either(x, 0x1.8p23, 0x1.8p52); }

inline Expr as_bits(Expr x) { return reinterpret(x, is_single(x) ? DType::u32 : DType::u64); }
inline Expr as_float(Expr bits) {
  return reinterpret(bits, size_of(bits.type()) == 4 ? DType::f32 : DType::f64);
}
// For an `x` whose sign bit is clear.
inline Expr with_sign_of(Expr x, Expr model) {
  return as_float(as_bits(x) | (as_bits(model) & as_bits(x.number(-0.0))));
}

inline Expr mul_add(Expr a, Expr b, Expr c) { return apply(Opcode::fma, a, b, c); }
inline Expr clamped(Expr x, Expr low, Expr high) { return minimum(maximum(x, low), high); }

// From the constant term up. All were fitted by Remez's exchange at 50 digits, for the least
// relative error in the function's result, and rounded to their type.
using Coefficients = std::initializer_list<double>;

inline Expr polynomial(Expr x, Coefficients single, Coefficients twice) {
  const Coefficients all = is_single(x) ? single : twice;
  auto next = std::rbegin(all);
  Expr sum = x.number(*next);
  while (++next != std::rend(all)) sum = mul_add(sum, x, x.number(*next));
  return sum;
}

}  // namespace mullion::detail
