// Runs a lane program without generating code: term by term, each over a stretch of columns that
// stays in L1. It gives the bits that generated code gives on the same instruction set.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "mullion/core/target.h"
#include "mullion/kernels/loops/lanes.h"

namespace mullion::detail {

struct InterpreterStep {
  struct Arguments {
    std::byte* to;
    const std::byte* a;
    const std::byte* b;
    const std::byte* c;
    std::int64_t lanes;  // A step may run on to the end of a cache line, unless it touches a row.
    std::int64_t step;   // Of its row.
    const Term& term;
  };
  using Function = void (*)(const Arguments&);

  Function function = nullptr;
  Term term;  // Its operands are slots, like `to`.
  int to = 0;
  int row = -1;
  std::int64_t offset = 0;
  std::int64_t step = 0;
};

// Whether this processor can run code for the instruction set.
bool host_runs(InstructionSet set);

// For `set` if the processor has it, and otherwise for the best that it has.
InterpreterStep::Function find_step_function(const Term& term, int lane_bytes, InstructionSet set);

class Interpreter {
 public:
  Interpreter(const LaneProgram& program, InstructionSet set);

  // As a RowsFunction, for one band of any number of columns.
  void run(const std::uintptr_t* rows, std::int64_t begin, std::int64_t end) const;

 private:
  int lane_bytes_;
  int slots_ = 0;
  std::vector<InterpreterStep> constants_;  // They run once, and keep their slots.
  std::vector<InterpreterStep> steps_;
};

}  // namespace mullion::detail
