// When each root's memory is in use, and which roots share theirs because an op works in place.
#pragma once

#include <climits>
#include <vector>

#include "mullion/scheduler/passes/program.h"

namespace mullion::detail {

struct Lifetime {
  int first = INT_MAX;  // Waves, both included.
  int last = -1;
  int last_group = -1;  // The one group that uses it in its last wave, or -1 if several do.
};

// One for each root. An offset's uses count towards its owner. Outputs are in use for ever.
std::vector<Lifetime> find_lifetimes(const Program& program);

// Sets each root's `home`, and each tensor's `takes_place` or else the reason why it does not.
// Throws if a tensor must be written in place and cannot be.
void overwrite_operands(Program& program, const std::vector<Lifetime>& lifetimes);

}  // namespace mullion::detail
