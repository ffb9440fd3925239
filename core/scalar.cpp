#include "mullion/core/scalar.h"

#include <array>
#include <bit>
#include <charconv>
#include <cmath>
#include <ostream>
#include <utility>

namespace mullion {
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

double Scalar::to_double() const {
  return std::visit([](auto value) { return static_cast<double>(value); }, number_);
}

std::optional<std::int64_t> Scalar::to_int() const {
  if (const auto* value = std::get_if<std::int64_t>(&number_)) return *value;
  if (const auto* value = std::get_if<std::uint64_t>(&number_)) {
    return std::in_range<std::int64_t>(*value) ? std::optional<std::int64_t>(*value) : std::nullopt;
  }
  const double value = to_double();
  if (value != std::trunc(value) || value < -0x1p63 || value >= 0x1p63) return std::nullopt;
  return static_cast<std::int64_t>(value);
}

std::optional<std::uint64_t> Scalar::bits_as(DType dtype) const {
  if (is_float(dtype)) return float_bits(to_double(), dtype);
  const int width = dtype == DType::boolean ? 1 : 8 * size_of(dtype);
  const std::uint64_t mask = ~std::uint64_t{0} >> (64 - width);
  if (dtype >= DType::i8 && dtype <= DType::i64) {
    const auto value = to_int();
    const auto highest = static_cast<std::int64_t>(mask >> 1);
    if (!value || *value > highest || *value < -highest - 1) return std::nullopt;
    return static_cast<std::uint64_t>(*value) & mask;
  }
  const auto value = to_unsigned(*this);
  return value && *value <= mask ? value : std::nullopt;
}

std::ostream& operator<<(std::ostream& out, const Scalar& scalar) {
  if (std::isnan(scalar.to_double())) return out << "nan";
  std::array<char, 32> buffer{};
  const auto print = [&](auto value) {
    return std::to_chars(buffer.data(), buffer.data() + buffer.size(), value).ptr;
  };
  const std::string_view digits(buffer.data(), std::visit(print, scalar.number()));
  return out << (digits == "-0" ? "-0.0" : digits);  // "-0" would read back as the integer 0.
}

}  // namespace mullion
