// Building messages.
#pragma once

#include <cstdint>
#include <locale>
#include <span>
#include <sstream>
#include <string>
#include <string_view>

#include "mullion/core/box.h"
#include "mullion/core/error.h"
#include "mullion/core/type.h"

namespace mullion::detail {

template <class... Parts>
std::string text(const Parts&... parts) {
  std::ostringstream out;
  out.imbue(std::locale::classic());
  (out << ... << parts);
  return std::move(out).str();
}

template <class... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void fail(ErrorCode code, const Parts&... parts) {
  throw Error(code, text(parts...));
}

// In double quotes, with control characters escaped, so that a name cannot drive a terminal.
std::string quote(std::string_view name);
std::string describe(const Type& type, const Shape& shape);  // f32[8, 512]
std::string byte_size(std::int64_t bytes);                   // 1.5 MiB
std::string lower_case(std::string_view word);
// `; did you mean "pad"?` if one of `known` is close to `word`, and otherwise nothing.
std::string suggestion(std::string_view word, std::span<const std::string_view> known);

}  // namespace mullion::detail
