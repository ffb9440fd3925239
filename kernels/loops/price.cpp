#include "mullion/kernels/loops/price.h"

#include <algorithm>

#include "mullion/kernels/codegen/code.h"

namespace mullion::detail {
namespace {

constexpr double load_ops = 1.5;  // Most loads of a stencil cross a cache line.
constexpr double division_ops = 10;
constexpr double scalar_ops = 40;  // For each lane of what has no vector form.
// For a whole vector that is stored, and that its reader then finds in L2.
constexpr double trip_ops = 9;
constexpr double gather_ops = 12;    // For a whole vector that goes through a buffer.
constexpr double lane_load_ops = 2;  // For each lane of a load at computed coordinates.
constexpr double spill_ops = 3;
// The processor overlaps the turns of a shorter loop itself, and a longer one has chains enough.
constexpr int least_chained_terms = 28;
constexpr int most_chained_terms = 256;
constexpr std::size_t many_rows = 8;  // Memory then sets the pace, and prefers short steps.

double ops_of(const Term& term, const LaneProgram& program, const LoopShape& shape, int lanes) {
  if (term.opcode == Opcode::constant) return 0;
  if (term.opcode == Opcode::load) return lane_load_ops * lanes;
  if (term.opcode == Opcode::div || term.opcode == Opcode::sqrt) {
    return is_float(term.type) ? division_ops : scalar_ops * lanes;
  }
  if (term.opcode != Opcode::tap && term.opcode != Opcode::store) return 1;
  const LoopOperand& operand = shape.operands[program.rows[program.sites[term.bits].row].operand];
  const double share = static_cast<double>(operand.size) / program.lane_bytes;
  const double shuffles = operand.step > operand.size ? 2 : share < 1 ? 0.5 : 0;
  const double moving = shuffles + (operand.gathered != 0 ? gather_ops : 0);
  return moving + (term.opcode == Opcode::tap ? load_ops : 1 + trip_ops * share);
}

}  // namespace

double vector_ops_of(const LaneProgram& program, const LoopShape& shape, InstructionSet set) {
  const int lanes = vector_bytes_of(set) / program.lane_bytes;
  double ops = spill_ops * std::max(0, most_alive(program) + 2 - vector_registers_of(set));
  for (const Term& term : program.terms) ops += ops_of(term, program, shape, lanes);
  return ops / static_cast<double>(lanes * program.height * volume(shape.steps));
}

int vectors_per_turn(const LaneProgram& program, InstructionSet set) {
  int count = 0;
  int taps = 0;
  for (const Term& term : program.terms) {
    count += term.a >= 0 ? 1 : 0;
    taps += term.opcode == Opcode::tap ? 1 : 0;
    if (term.opcode == Opcode::load) return 1;
  }
  const bool waits = count >= least_chained_terms && longest_chain_of(program.terms) > count;
  const bool shares_loads = vector_bytes_of(set) == cache_line && taps > std::ssize(program.rows);
  if (program.lane_bytes < 4 || count > most_chained_terms || !(waits || shares_loads)) return 1;
  if (!waits && program.rows.size() >= many_rows) return 2;
  // Spilling half of the values costs less than the waiting does.
  return 4 * most_alive(program) <= 5 * vector_registers_of(set) / 2 ? 4 : 2;
}

int most_alive(const LaneProgram& program) {
  std::vector<bool> ends_later(program.terms.size());
  int alive = 0;
  int most = 0;
  for (std::size_t id = program.terms.size(); id-- > 0;) {
    alive -= ends_later[id] ? 1 : 0;
    for (const int operand : program.terms[id].operands()) {
      if (operand < 0 || program.terms[operand].a < 0 || ends_later[operand]) continue;
      ends_later[operand] = true;
      most = std::max(most, ++alive);
    }
  }
  return most;
}

}  // namespace mullion::detail
