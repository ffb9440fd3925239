// The steps that the accumulator machine offers, for one lane type and one instruction set.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "mullion/kernels/elementwise/program.h"

namespace mullion::detail {

// What becomes of the accumulator and a term. `_from` and `_into` have the term on the left, which
// for min and max decides between zeros of either sign.
enum class Combine : std::uint8_t {
  load,
  add,
  sub,
  sub_from,
  mul,
  div,  // From here on, only with the first two terms.
  div_into,
  min,
  min_into,
  max,
  max_into,
};
inline constexpr int combine_count = 11;

// Of the slots a and b, and the scalar k: a, k, a + b, a - b, a * b, a * k and a * a.
enum class Term : std::uint8_t { memory, scalar, sum, difference, product, scaled, square };
inline constexpr int term_count = 7;

constexpr bool has_step(Combine combine, Term term) {
  return combine < Combine::div || term <= Term::scalar;
}

// 0, 1, 2, ... for each element of a block.
template <class T>
inline constexpr auto positions = [] {
  std::array<T, max_block> values = {};
  for (int i = 0; i < max_block; ++i) values[i] = static_cast<T>(i);
  return values;
}();

struct VectorMachine {
  int vector_bytes = 0;
  int lanes = 0;
  std::array<std::array<Handler, term_count>, combine_count> combine = {};
  std::array<Handler, 13> load_converted = {};  // By the DType in memory. Some are null.
  Handler square, neg, abs, sqrt;               // Of the accumulator.
  Handler spill, store;                         // To a temporary, and to an output.
  Handler row;                                  // Loses the accumulator.
  Handler store_and_stop, stop;
  Sweep sweep = nullptr;
  // `to` is aligned to a cache line, and `bytes` are whole lines.
  void (*stream_lines)(std::byte* to, const std::byte* from, std::int64_t bytes) = nullptr;
};

// For f32 or f64, and the best instruction set at hand.
const VectorMachine& find_machine(DType type);

// Completes a program that has its operands and steps, whose temporaries are so far only numbered.
// `widest` is the largest element size among its values.
void link_program(RowProgram& program, const VectorMachine& machine, int widest);

// Applies a step's row function to the frame's block, which starts at element x.
void run_row_step(const ProgramStep& step, Frame& frame, std::int64_t x);
// The sweep of a program that has only row steps, and so is free to take long blocks.
void sweep_row_steps(const RowProgram& program, Frame& frame, std::int64_t rows,
                     std::int64_t width);

inline void next_row(const RowProgram& program, Frame& frame) {
  const std::int64_t* pitches = frame.pitches;
  for (int i = 0, count = program.operands; i < count; ++i) frame.rows[i] += pitches[i];
}

}  // namespace mullion::detail
