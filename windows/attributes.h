// An op's fields, as the graph file holds them.
#pragma once

#include <concepts>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "mullion/core/scalar.h"

namespace mullion {

// Null, a flag, a number, a word, or a list of attributes.
struct Attribute {
  using List = std::vector<Attribute>;

  std::variant<std::monostate, bool, Scalar, std::string, List> value;

  Attribute() = default;
  Attribute(bool flag) : value(flag) {}
  Attribute(Scalar number) : value(number) {}
  template <class T>
  requires std::is_arithmetic_v<T> Attribute(T number) : value(Scalar(number)) {}
  Attribute(std::string word) : value(std::move(word)) {}
  Attribute(const char* word) : value(std::string(word)) {}
  Attribute(List list) : value(std::move(list)) {}

  // By assignment, since libstdc++ 12 crashes if the copy constructor of such a variant throws.
  Attribute(const Attribute& other) { value = other.value; }
  Attribute(Attribute&&) noexcept = default;
  Attribute& operator=(const Attribute&) = default;
  Attribute& operator=(Attribute&&) noexcept = default;
  ~Attribute() = default;
};

using Attributes = std::vector<std::pair<std::string, Attribute>>;

}  // namespace mullion
