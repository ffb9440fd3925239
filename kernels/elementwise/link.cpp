// Works out, from a program's steps, how it is to be run.

#include <algorithm>
#include <limits>

#include "mullion/kernels/elementwise/machine.h"

namespace mullion::detail {
namespace {

void find_hazards(RowProgram& program) {
  std::uint64_t read_later = 0;
  for (auto step = program.steps.rbegin(); step != program.steps.rend(); ++step) {
    const bool writes_output = step->out < program.operands;
    for (int input = 0; writes_output && input < program.inputs; ++input) {
      if (read_later >> input & 1) program.hazards.push_back({step->out, input});
    }
    for (const int slot : {step->a, step->b}) {
      if (slot < program.inputs) read_later |= std::uint64_t{1} << slot;
    }
  }
}

// The inputs that are read only by conversions from bytes.
std::uint64_t spaceable_inputs(const RowProgram& program, const VectorMachine& machine) {
  std::uint64_t inputs = (std::uint64_t{1} << program.inputs) - 1;
  for (const ProgramStep& step : program.steps) {
    const auto converts = [&](DType type) {
      return step.handler == machine.load_converted[static_cast<int>(type)];
    };
    if (converts(DType::u8) || converts(DType::i8)) continue;
    for (const int slot : {step.a, step.b}) {
      if (slot < program.inputs) inputs &= ~(std::uint64_t{1} << slot);
    }
  }
  return inputs;
}

// Blocks are long enough to hide the calls, and short enough for the temporaries to stay in L1.
void link_row_steps(RowProgram& program, const VectorMachine& machine, int widest) {
  int temporaries = 1;
  for (const ProgramStep& step : program.steps) {
    temporaries = std::max(temporaries, step.temporary + 1);
  }
  const int bytes = std::min(2048, temporaries_bytes / temporaries);
  program.sweep = sweep_row_steps;
  program.granule = machine.vector_bytes;
  program.block = program.steps.size() == 1 ? std::numeric_limits<std::int64_t>::max()
                                            : bytes / widest & -program.granule;
}

void link_machine_steps(RowProgram& program, const VectorMachine& machine, bool has_row_steps) {
  program.sweep = machine.sweep;
  program.block = machine.lanes * block_vectors;
  program.spaceable = spaceable_inputs(program, machine);
  program.granule = has_row_steps ? machine.vector_bytes : machine.lanes;
  if (program.steps.back().row) {
    program.steps.push_back({.handler = machine.stop});
  } else {
    program.steps.back().handler = machine.store_and_stop;
  }
}

}  // namespace

void link_program(RowProgram& program, const VectorMachine& machine, int widest) {
  find_hazards(program);
  program.stream_lines = machine.stream_lines;
  const auto row_steps = std::count_if(program.steps.begin(), program.steps.end(),
                                       [](const ProgramStep& step) { return step.row != nullptr; });
  if (row_steps == std::ssize(program.steps)) {
    link_row_steps(program, machine, widest);
  } else {
    link_machine_steps(program, machine, row_steps > 0);
  }
  for (ProgramStep& step : program.steps) {
    if (step.temporary > 0) step.temporary *= program.block * widest;
  }
}

}  // namespace mullion::detail
