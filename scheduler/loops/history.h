// Where a loop keeps its state.
//
// A state that is only what another was one step earlier needs no work and no copy. For a wave,
// (now, before) becomes (next, now). That is one *history* of two states, with the ages 0 and 1.
// Each time step adds a version to it, and the versions take turns in a ring of slots:
//
//   version    -1       0        1   2   3   4   5         6
//   lies in    before   now      C   B   A   C   result    result
//              (the operands)                    of age 1  of age 0
//
// The ring has one slot more than the history has states, or just as many if a version can be
// written over the oldest. The results serve as its first slots, unless those need ghost cells.
//
// A result may be the very memory of its operand. Then a ring that has it as a slot starts there
// instead of ending there, any other ring leaves it alone, and the last version is copied.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "mullion/scheduler/loops/ghosts.h"
#include "mullion/windows/iteration/iteration.h"

namespace mullion::detail {

struct History {
  std::vector<int> states;  // By age. Only the first is computed.
  int slots = 2;
  bool in_results = true;
  // Of the slots in the workspace.
  Ghosts ghosts = {};
  Index strides = {};
  std::int64_t slot_bytes = 0;
  std::int64_t offset = 0;  // Of the first one's first element.

  int ages() const { return static_cast<int>(states.size()); }
  int own_slots() const { return in_results ? slots - ages() : slots; }
};

// Each state is in one. Their slots are yet to be laid out.
std::vector<History> histories_of(const Iteration& iteration);

// Gives the slots their strides, and room from `start` on. Returns where that ends.
std::int64_t lay_out(History& history, const TensorInfo& state, bool spread, std::int64_t start);

// The memory of one run of a loop.
struct LoopMemory {
  std::span<const AnyView> operands;
  std::span<const AnyView> results;
  std::byte* workspace = nullptr;
  std::int64_t last = 0;  // The version that should end up in the results.

  struct Version {
    AnyView view;
    bool is_own = false;  // It lies in the workspace, and so has the history's ghosts.
  };
  bool is_taken_over(const History& history) const;
  Version version(const History& history, std::int64_t number) const;
  AnyView own_slot(const History& history, int slot) const;
};

}  // namespace mullion::detail
