// A processor looks only so far ahead for work. In a long loop of long chains, such as a sum of
// polynomials, it would wait on each step of the few chains that it sees. So the terms are put in
// the order in which a simple model of it would start them: the first that is ready, among the next
// few in the given order, as long as that leaves registers to spare.
#include <algorithm>
#include <tuple>

#include "mullion/kernels/codegen/machine.h"

namespace mullion::detail {
namespace {

constexpr std::size_t least_interleaved_terms = 64;  // Several turns of a shorter loop overlap.
constexpr std::size_t terms_in_view = 128;

// In the time that it takes to start one instruction.
int latency_of(const Term& term) {
  if (term.opcode == Opcode::div || term.opcode == Opcode::sqrt) return 24;
  if (term.opcode == Opcode::load) return 48;
  return is_float(term.type) || term.opcode == Opcode::mul ? 8 : 3;
}

}  // namespace

int longest_chain_of(const std::vector<Term>& terms) {
  std::vector<int> ready_at(terms.size());
  for (std::size_t id = 0; id < terms.size(); ++id) {
    for (const int operand : terms[id].operands()) {
      if (operand >= 0)
        ready_at[id] = std::max(ready_at[id], ready_at[operand] + latency_of(terms[id]));
    }
  }
  return *std::max_element(ready_at.begin(), ready_at.end());
}

std::vector<int> interleaved_order(const std::vector<Term>& terms, int most_alive) {
  std::vector<int> order;
  std::vector<int> waiting;
  std::vector<int> uses_left(terms.size());
  std::vector<int> ready_at(terms.size());
  for (int id = 0; id < std::ssize(terms); ++id) {
    const bool stays = terms[id].a < 0 || terms.size() < least_interleaved_terms;
    (stays ? order : waiting).push_back(id);  // Leaves are read where they are needed.
    if (!stays) ready_at[id] = INT32_MAX;
    for (const int operand : terms[id].operands()) {
      if (operand >= 0 && terms[operand].a >= 0) ++uses_left[operand];
    }
  }
  const auto start_of = [&](int id) {
    int start = 0;
    for (const int operand : terms[id].operands())
      start = std::max(start, operand < 0 ? 0 : ready_at[operand]);
    return start;
  };
  const auto frees_one = [&](int id) {
    const std::array<int, 3> operands = terms[id].operands();
    return std::any_of(operands.begin(), operands.end(),
                       [&](int operand) { return operand >= 0 && uses_left[operand] == 1; });
  };
  int now = 0;
  int alive = 0;
  for (auto first = waiting.begin(); first != waiting.end(); ++first) {
    auto best = first;
    int best_start = start_of(*first);
    const auto end = first + std::min<std::ptrdiff_t>(terms_in_view, waiting.end() - first);
    for (auto other = first + 1; other < end && best_start > now; ++other) {
      const int start = start_of(*other);
      if (start < best_start && (alive < most_alive || frees_one(*other)))
        std::tie(best, best_start) = std::pair(other, start);
    }
    std::rotate(first, best, best + 1);
    const Term& term = terms[*first];
    now = std::max(now, best_start) + 1;
    ready_at[*first] = now + latency_of(term);
    alive += term.opcode == Opcode::store ? 0 : 1;
    for (const int operand : term.operands()) {
      if (operand >= 0 && terms[operand].a >= 0 && --uses_left[operand] == 0) --alive;
    }
    order.push_back(*first);
  }
  return order;
}

}  // namespace mullion::detail
