// Looks for a random program that breaks a property. The environment steers the search:
//   MULLION_SEED=N     start at this seed, and by default try no other
//   MULLION_SEEDS=N    try this many
//   MULLION_ISOLATE=1  run each program in a child process, so that crashes shrink too
#pragma once

#include <functional>
#include <sstream>
#include <stdexcept>

#include "tests/properties/program.h"

namespace mullion::test {

// Throws if the program breaks it.
using Property = std::function<void(const Program&)>;

// Fails the current test with the seed and a minimal program, for the first few that break it.
void search(int seeds, const Property& property,
            Program (*generate)(std::uint64_t) = random_program);

template <class... Parts>
[[noreturn]] void broken(const Parts&... parts) {
  std::ostringstream text;
  (text << ... << parts);
  throw std::logic_error(text.str());
}

}  // namespace mullion::test
