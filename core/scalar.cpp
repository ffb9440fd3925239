#include "mullion/core/scalar.h"

#include <array>
#include <charconv>
#include <cmath>
#include <ostream>
#include <utility>

namespace mullion {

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
