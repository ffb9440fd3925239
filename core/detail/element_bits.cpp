#include "mullion/core/detail/element_bits.h"

#include <bit>
#include <cmath>

namespace mullion::detail {
namespace {

std::optional<std::uint64_t> to_unsigned(const Scalar& scalar) {
  if (const auto* value = std::get_if<std::uint64_t>(&scalar.number())) return *value;
  if (const auto value = scalar.to_int()) {
    return *value < 0 ? std::nullopt : std::optional<std::uint64_t>(*value);
  }
  const double value = scalar.to_double();  // From 2^63 up, every double is whole.
  if (value >= 0x1p63 && value < 0x1p64) return static_cast<std::uint64_t>(value);
  return std::nullopt;
}

std::optional<std::uint64_t> float_bits(double value, DType dtype) {
  const auto unless_overflowed = [&](float rounded, std::uint64_t bits) {
    return std::isinf(rounded) && !std::isinf(value) ? std::nullopt : std::optional(bits);
  };
  if (dtype == DType::f16) {
    const f16 rounded = f16::from(value);
    return unless_overflowed(static_cast<float>(rounded), rounded.bits);
  }
  if (dtype == DType::bf16) {
    const bf16 rounded = bf16::from(value);
    return unless_overflowed(static_cast<float>(rounded), rounded.bits);
  }
  if (dtype == DType::f64) return std::bit_cast<std::uint64_t>(value);
  const auto rounded = static_cast<float>(value);
  return unless_overflowed(rounded, std::bit_cast<std::uint32_t>(rounded));
}

}  // namespace

std::optional<std::uint64_t> element_bits(const Scalar& scalar, DType dtype) {
  if (is_float(dtype)) return float_bits(scalar.to_double(), dtype);
  const int width = dtype == DType::boolean ? 1 : 8 * size_of(dtype);
  const std::uint64_t mask = ~std::uint64_t{0} >> (64 - width);
  if (dtype >= DType::i8 && dtype <= DType::i64) {
    const auto value = scalar.to_int();
    const auto highest = static_cast<std::int64_t>(mask >> 1);
    if (!value || *value > highest || *value < -highest - 1) return std::nullopt;
    return static_cast<std::uint64_t>(*value) & mask;
  }
  const auto value = to_unsigned(scalar);
  return value && *value <= mask ? value : std::nullopt;
}

}  // namespace mullion::detail
