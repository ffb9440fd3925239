#include "mullion/interop/json/write.h"

#include <array>
#include <charconv>
#include <cmath>

namespace mullion::detail {
namespace {

// The length of the UTF-8 character that starts `bytes`, or 0 if none does.
std::size_t character_length(std::string_view bytes) {
  const auto lead = static_cast<unsigned char>(bytes[0]);
  if (lead < 0x80) return 1;
  const std::size_t length = lead >= 0xF0 ? 4 : lead >= 0xE0 ? 3 : 2;
  if (lead < 0xC2 || lead > 0xF4 || bytes.size() < length) return 0;
  std::uint32_t code = lead & (0x7F >> length);
  for (std::size_t i = 1; i < length; ++i) {
    if ((bytes[i] & 0xC0) != 0x80) return 0;
    code = code << 6 | (bytes[i] & 0x3F);
  }
  constexpr std::array<std::uint32_t, 5> least = {0, 0, 0x80, 0x800, 0x10000};
  const bool surrogate = code >= 0xD800 && code < 0xE000;
  return code >= least[length] && code <= 0x10FFFF && !surrogate ? length : 0;
}

template <class... Arguments>
std::string digits(Arguments... arguments) {
  std::array<char, 330> buffer;  // Holds any double without an exponent.
  char* end = std::to_chars(buffer.data(), buffer.data() + buffer.size(), arguments...).ptr;
  return {buffer.data(), end};
}

}  // namespace

bool is_utf8(std::string_view bytes) {
  while (!bytes.empty()) {
    const std::size_t length = character_length(bytes);
    if (length == 0) return false;
    bytes.remove_prefix(length);
  }
  return true;
}

std::string json_string(std::string_view bytes) {
  std::string result = "\"";
  while (!bytes.empty()) {
    const std::size_t length = character_length(bytes);
    const auto lead = static_cast<unsigned char>(bytes[0]);
    if (length == 0) {
      result += "\\ufffd";
    } else if (lead < 0x20 || lead == 0x7F) {
      result += (lead < 0x10 ? "\\u000" : "\\u00") + digits(int{lead}, 16);
    } else {
      if (lead == '"' || lead == '\\') result += '\\';
      result += bytes.substr(0, length);
    }
    bytes.remove_prefix(std::max<std::size_t>(length, 1));
  }
  return result += '"';
}

std::string json_number(const Scalar& number) {
  const double value = number.to_double();
  if (std::isnan(value)) return "\"nan\"";
  if (std::isinf(value)) return value > 0 ? "\"inf\"" : "\"-inf\"";
  if (value == 0 && std::signbit(value)) return "-0.0";
  return std::visit([](auto held) { return digits(held); }, number.number());
}

std::string json_time(double value) { return digits(value, std::chars_format::fixed, 3); }

std::string json_list(const Index& index) {
  return json_list(index, [](std::int64_t value) { return digits(value); });
}

std::string json_list(const Box& box) {
  return json_list(box, [](Interval span) { return json_list(Index{span.lo, span.hi}); });
}

std::string json_list(const Padding& padding) {
  return json_list(padding, [](Margin side) { return json_list(Index{side.before, side.after}); });
}

}  // namespace mullion::detail
