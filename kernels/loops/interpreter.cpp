#include "mullion/kernels/loops/interpreter.h"

#include <algorithm>

#include "mullion/core/detail/math.h"

namespace mullion::detail {
namespace {

// What all slots take together, unless each is down to one cache line.
constexpr std::int64_t slots_bytes = 16 << 10;
constexpr std::int64_t most_slot_bytes = 1 << 10;

}  // namespace

Interpreter::Interpreter(const LaneProgram& program, InstructionSet set)
    : lane_bytes_(program.lane_bytes) {
  const int count = static_cast<int>(program.terms.size());
  std::vector<int> last_use(count, -1);
  for (int id = 0; id < count; ++id) {
    for (const int operand : program.terms[id].operands()) {
      if (operand >= 0 && program.terms[operand].opcode != Opcode::constant) last_use[operand] = id;
    }
  }
  std::vector<int> slots(count);
  std::vector<int> free;
  for (int id = 0; id < count; ++id) {
    const Term& term = program.terms[id];
    const bool constant = term.opcode == Opcode::constant;
    InterpreterStep& step = (constant ? constants_ : steps_).emplace_back();
    step.function = find_step_function(term, lane_bytes_, set);
    step.term = term;
    for (int* operand : {&step.term.a, &step.term.b, &step.term.c}) {
      if (*operand < 0) continue;
      if (last_use[*operand] == id) free.push_back(slots[*operand]);
      if (last_use[*operand] == id) last_use[*operand] = -1;
      *operand = slots[*operand];
    }
    if (term.opcode == Opcode::tap || term.opcode == Opcode::index ||
        term.opcode == Opcode::store || term.opcode == Opcode::load) {
      const LaneProgram::Site& site = program.sites[term.bits];
      step.row = site.row;
      step.offset = site.offset;
      step.step = program.rows[site.row].step;
    }
    if (term.opcode == Opcode::store) continue;
    const bool reuses = !constant && !free.empty();
    step.to = slots[id] = reuses ? free.back() : slots_++;
    if (reuses) free.pop_back();
  }
}

void Interpreter::run(const std::uintptr_t* rows, std::int64_t begin, std::int64_t end) const {
  const std::int64_t bytes =
      std::clamp(round_down(slots_bytes / slots_, cache_line), cache_line,
                 std::min(most_slot_bytes, round_up((end - begin) * lane_bytes_, cache_line)));
  auto* memory =
      static_cast<std::byte*>(__builtin_alloca_with_align(slots_ * bytes, 8 * cache_line));
  const std::int64_t stretch = bytes / lane_bytes_;
  const auto slot = [&](int number) { return memory + std::max(number, 0) * bytes; };
  for (const InterpreterStep& step : constants_) {
    step.function({slot(step.to), nullptr, nullptr, nullptr, stretch, 0, step.term});
  }
  for (std::int64_t column = begin; column < end; column += stretch) {
    const std::int64_t lanes = std::min(stretch, end - column);
    for (const InterpreterStep& step : steps_) {
      const Term& term = step.term;
      InterpreterStep::Arguments arguments{slot(step.to), slot(term.a), slot(term.b), slot(term.c),
                                           lanes,         step.step,    term};
      if (step.row >= 0) {
        auto* row = reinterpret_cast<std::byte*>(rows[step.row] + step.offset + column * step.step);
        if (term.opcode == Opcode::store) {
          arguments.to = row;
        } else if (term.opcode == Opcode::load) {
          arguments.c = row;
        } else {
          arguments.a = row;
        }
      }
      step.function(arguments);
    }
  }
}

}  // namespace mullion::detail
