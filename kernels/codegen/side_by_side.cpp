// A function such as `pow` is one long chain, each of whose steps waits for the one before. The
// processor would overlap it with the next turn of the loop, but does not see that far. So such a
// turn computes a few neighbouring vectors instead, with their instructions taking turns.
#include <algorithm>

#include "mullion/kernels/codegen/machine.h"

namespace mullion::detail {

std::vector<Instruction> side_by_side(const std::vector<Instruction>& code,
                                      std::span<const LaneProgram::Row> rows, int lanes,
                                      int vectors) {
  std::vector<Instruction> all;
  std::vector<int> copies(code.size() * vectors);
  std::vector<bool> differs(code.size());
  for (std::size_t id = 0; id < code.size(); ++id) {
    const Instruction& x = code[id];
    const auto step = x.row >= 0 && x.row < std::ssize(rows) ? rows[x.row].step : 0;
    differs[id] = step != 0 || std::any_of(x.sources.begin(), x.sources.end(), [&](int source) {
                    return source >= 0 && differs[source];
                  });
    for (int k = 0; k < vectors; ++k) {
      if (k == 0 || differs[id]) {
        Instruction& copy = all.emplace_back(x);
        copy.offset += static_cast<int>(step * lanes * k);
        for (int& source : copy.sources) source = source < 0 ? -1 : copies[source * vectors + k];
      }
      copies[id * vectors + k] = static_cast<int>(all.size()) - 1;
    }
  }
  return all;
}

}  // namespace mullion::detail
