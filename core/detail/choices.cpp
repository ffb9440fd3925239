#include "mullion/core/detail/choices.h"

#include "mullion/core/detail/text.h"

namespace mullion::detail {

std::string advice_among(std::string_view word, std::span<const std::string_view> known,
                         std::string_view things) {
  constexpr std::size_t most_listed = 80;  // Room for all the built-in ops.
  std::string advice = suggestion(word, known);
  if (!advice.empty() || known.size() > most_listed) return advice;
  for (const std::string_view name : known) {
    advice += (advice.empty() ? text("; the ", things, " are ") : ", ") + quote(name);
  }
  return advice;
}

}  // namespace mullion::detail
