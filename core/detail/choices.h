// What to tell someone who gave a name that is not one of the few that there are.
#pragma once

#include <span>
#include <string>
#include <string_view>

namespace mullion::detail {

// `; did you mean "pad"?` if one of `known` is close to `word`. Otherwise `; the ops are "abs",
// "add"`, unless there are none or too many to list.
std::string advice_among(std::string_view word, std::span<const std::string_view> known,
                         std::string_view things);

}  // namespace mullion::detail
