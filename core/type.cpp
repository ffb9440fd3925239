#include "mullion/core/type.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <ostream>

#include "mullion/core/detail/element_bits.h"
#include "mullion/core/detail/text.h"
#include "mullion/core/scalar.h"

namespace mullion {
namespace {

// Rounds to nearest even, in a 16-bit format with this many bits of fraction.
std::uint16_t narrow_float(double value, int fraction_bits) {
  const int bias = (1 << (14 - fraction_bits)) - 1;
  const std::uint64_t infinity = std::uint64_t{2U * bias + 1} << fraction_bits;
  const auto bits = std::bit_cast<std::uint64_t>(value);
  const std::uint64_t sign = bits >> 63 << 15;
  const std::uint64_t fraction = bits & ((std::uint64_t{1} << 52) - 1);
  if (std::isnan(value)) {
    return sign | infinity | 1U << (fraction_bits - 1) | fraction >> (52 - fraction_bits);
  }
  const int exponent = static_cast<int>(bits >> 52 & 0x7ff) - 1023 + bias;
  const int dropped = 52 - fraction_bits + std::max(1 - exponent, 0);
  if (dropped > 53) return sign;
  const std::uint64_t digits = fraction | std::uint64_t{1} << 52;
  const std::uint64_t below_half = (std::uint64_t{1} << (dropped - 1)) - 1;
  const std::uint64_t rounded = (digits + below_half + (digits >> dropped & 1)) >> dropped;
  // The leading digit, and any carry out of the fraction, add to the exponent.
  const auto field = static_cast<std::uint64_t>(std::max(exponent - 1, 0));
  return sign | std::min((field << fraction_bits) + rounded, infinity);
}

}  // namespace

f16 f16::from(double value) { return {narrow_float(value, 10)}; }
bf16 bf16::from(double value) { return {narrow_float(value, 7)}; }

f16::operator float() const {
  const std::uint32_t sign = (bits & 0x8000U) << 16;
  const std::uint32_t exponent = bits >> 10 & 0x1fU;
  const std::uint32_t fraction = bits & 0x3ffU;
  if (exponent == 0) {
    const float magnitude = static_cast<float>(fraction) * 0x1p-24F;
    return sign != 0 ? -magnitude : magnitude;
  }
  const std::uint32_t wide_exponent = exponent == 0x1f ? 0xff : exponent + 127 - 15;
  return std::bit_cast<float>(sign | wide_exponent << 23 | fraction << 13);
}

bf16::operator float() const { return std::bit_cast<float>(std::uint32_t{bits} << 16); }

Type::Type(DType dtype, Quant quant) : dtype(dtype), quant(quant) {
  constexpr auto code = ErrorCode::invalid_argument;
  if (!is_integer(dtype)) detail::fail(code, "quant needs an integer type, not ", dtype);
  if (!(quant.scale > 0) || std::isinf(quant.scale)) {
    detail::fail(code, "the quant scale must be positive and finite, not ", Scalar(quant.scale));
  }
  if (!detail::element_bits(quant.zero_point, dtype)) {
    detail::fail(code, dtype, " cannot hold the quant zero_point ", quant.zero_point);
  }
}

std::string_view name_of(DType dtype) {
  constexpr std::array<std::string_view, 13> names = {
      "bool", "i8", "i16", "i32", "i64", "u8", "u16", "u32", "u64", "f16", "bf16", "f32", "f64"};
  const auto index = static_cast<std::size_t>(dtype);
  return index < names.size() ? names[index] : "unknown";
}

std::ostream& operator<<(std::ostream& out, DType dtype) { return out << name_of(dtype); }

std::ostream& operator<<(std::ostream& out, const Type& type) {
  if (!type.quant) return out << type.dtype;
  return out << detail::text(type.dtype, "(scale ", Scalar(type.quant->scale), ", zero point ",
                             type.quant->zero_point, ")");
}

}  // namespace mullion
