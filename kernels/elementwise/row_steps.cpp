#include <algorithm>
#include <array>
#include <cstring>

#include "mullion/kernels/elementwise/machine.h"

namespace mullion::detail {

void run_row_step(const ProgramStep& step, Frame& frame, std::int64_t x) {
  const auto source = [&](int slot) {
    return slot == ProgramStep::no_slot ? nullptr : frame.at<std::byte>(slot, x, step.in_size);
  };
  if (step.temporary >= 0) frame.place_temporary(step, x, step.out_size);
  const RowArgs args{frame.at<std::byte>(step.out, x, step.out_size), source(step.a),
                     source(step.b), step.bits, frame.count};
  if (frame.kept == 0 || step.temporary >= 0) return step.row(args);
  std::array<std::byte, max_block * 8> kept;
  std::memcpy(kept.data(), args.out, frame.kept * step.out_size);
  step.row(args);
  std::memcpy(args.out, kept.data(), frame.kept * step.out_size);
}

void sweep_row_steps(const RowProgram& program, Frame& frame, std::int64_t rows,
                     std::int64_t width) {
  const auto run = [&](std::int64_t x, std::int64_t count) {
    frame.count = count;
    for (const ProgramStep& step : program.steps) run_row_step(step, frame, x);
  };
  const std::int64_t whole = width & -program.granule;
  while (true) {
    for (std::int64_t x = 0; x < whole; x += frame.count)
      run(x, std::min(program.block, whole - x));
    if (whole < width) {
      frame.kept = runs_in_place(program, frame) ? whole + program.granule - width : 0;
      run(width - program.granule, program.granule);
      frame.kept = 0;
    }
    if (--rows == 0) return;
    next_row(program, frame);
  }
}

}  // namespace mullion::detail
