// A Scalar is a number as its author wrote it: integers keep all 64 bits until they meet a type.
#pragma once

#include <concepts>
#include <cstdint>
#include <iosfwd>
#include <optional>
#include <variant>

#include "mullion/core/type.h"

namespace mullion {

class Scalar {
 public:
  using Number = std::variant<std::int64_t, std::uint64_t, double>;

  Scalar() = default;
  template <std::signed_integral T>
  Scalar(T value) : number_(std::int64_t{value}) {}
  template <std::unsigned_integral T>
  Scalar(T value) : number_(std::uint64_t{value}) {}
  template <std::floating_point T>
  Scalar(T value) : number_(static_cast<double>(value)) {}

  const Number& number() const { return number_; }
  double to_double() const;
  // The value, if it is a whole number that fits. 3.0 is.
  std::optional<std::int64_t> to_int() const;

 private:
  Number number_;
};

// Prints the shortest text that reads back as the same value, in any locale.
std::ostream& operator<<(std::ostream& out, const Scalar& scalar);

}  // namespace mullion
