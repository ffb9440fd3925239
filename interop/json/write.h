// The pieces of JSON text. None depends on the locale.
#pragma once

#include <string>
#include <string_view>

#include "mullion/core/box.h"
#include "mullion/core/scalar.h"

namespace mullion::detail {

bool is_utf8(std::string_view bytes);

// In quotes. Bytes that are not UTF-8 become U+FFFD.
std::string json_string(std::string_view bytes);
// Reads back as the same value, the sign of zero included. What is not finite becomes a string.
std::string json_number(const Scalar& number);
// To three decimal places, for times.
std::string json_time(double value);

// `format` gives each item's text.
template <class Items, class Format>
std::string json_list(const Items& items, const Format& format) {
  std::string result = "[";
  for (const auto& item : items) {
    if (result.size() > 1) result += ", ";
    result += format(item);
  }
  return result += ']';
}

// The same with an item on each line, for a field of the root.
template <class Items, class Format>
std::string json_lines(const Items& items, const Format& format) {
  std::string result = "[";
  for (const auto& item : items) {
    result += result.size() > 1 ? ",\n    " : "\n    ";
    result += format(item);
  }
  return result += result.size() > 1 ? "\n  ]" : "]";
}

std::string json_list(const Index& index);
std::string json_list(const Box& box);
std::string json_list(const Padding& padding);

}  // namespace mullion::detail
