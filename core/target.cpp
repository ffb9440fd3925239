#include "mullion/core/target.h"

#include <array>
#include <ostream>

namespace mullion {

std::string_view name_of(InstructionSet set) {
  constexpr std::array<std::string_view, 5> names = {"ssse3", "avx2", "avx512", "avx512_vbmi",
                                                     "neon"};
  const auto index = static_cast<std::size_t>(set);
  return index < names.size() ? names[index] : "unknown";
}

std::ostream& operator<<(std::ostream& out, InstructionSet set) { return out << name_of(set); }

}  // namespace mullion
