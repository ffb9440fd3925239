// A value that is the same all along a row is computed before the loop, and left on the stack.
// There the loop finds it as it finds a constant.
#include <algorithm>

#include "mullion/kernels/codegen/machine.h"

namespace mullion::detail {
namespace {

std::vector<bool> find_invariants(const std::vector<Instruction>& code, const Listing& listing) {
  std::vector<bool> invariant(code.size());
  for (std::size_t id = 0; id < code.size(); ++id) {
    const Instruction& x = code[id];
    if (x.role == Role::compute) {
      invariant[id] = x.row < 0 && x.sources[0] >= 0 &&
                      std::all_of(x.sources.begin(), x.sources.end(),
                                  [&](int source) { return source < 0 || invariant[source]; });
    } else if (x.role <= Role::position) {
      invariant[id] = x.row < 0 || listing.steps[x.row] == 0;
    }
  }
  return invariant;
}

}  // namespace

std::vector<Instruction> hoist(std::vector<Instruction> code, Registers registers,
                               Listing& listing) {
  const std::vector<bool> invariant = find_invariants(code, listing);
  std::vector<int> kept;
  for (std::size_t id = 0; id < code.size(); ++id) {
    for (const int source : code[id].sources) {
      if (source >= 0 && !invariant[id] && invariant[source] &&
          code[source].role != Role::constant) {
        kept.push_back(source);
      }
    }
  }
  if (kept.empty()) return code;
  std::sort(kept.begin(), kept.end());
  kept.erase(std::unique(kept.begin(), kept.end()), kept.end());

  std::vector<Instruction> before(code.size());  // Those that are left as they are have no use.
  for (std::size_t id = 0; id < code.size(); ++id) {
    if (invariant[id]) before[id] = code[id];
  }
  for (const int id : kept) {
    before.push_back({.role = Role::store,
                      .sources = {id, -1, -1, -1},
                      .row = Placed::stack,
                      .offset = listing.stack_bytes});
    code[id] = {.role = Role::load, .row = Placed::stack, .offset = listing.stack_bytes};
    listing.stack_bytes += registers.vector_bytes;
  }
  allocate(before, registers, listing);
  for (std::vector<Placed>* list : {&listing.entry, &listing.body}) {
    listing.setup.insert(listing.setup.end(), list->begin(), list->end());
    list->clear();
  }
  return code;
}

}  // namespace mullion::detail
