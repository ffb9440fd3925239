// A RowProgram is an expression made ready to run, without a compiler at run time.
//
// It runs on an accumulator machine. A block of eight vectors of f32 or f64 stays in registers, as
// the arguments of one handler after another: each applies its step and jumps to the next. A step
// combines the accumulator with a term read from memory, or writes it out. Other types, and rare
// casts, are steps that call a row function on the block. Values that are needed again wait in
// temporaries of one block each.
//
// Steps name memory by slot: the inputs, then the outputs (together, the operands), then
// temporaries.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "mullion/kernels/detail/join.h"
#include "mullion/kernels/elementwise/expression.h"
#include "mullion/kernels/elementwise/row_functions.h"
#include "mullion/kernels/simd/dispatch.h"

namespace mullion::detail {

inline constexpr int block_vectors = 8;
inline constexpr int max_block = block_vectors * widest_vector / 4;  // In elements.
inline constexpr int max_operands = 3 * max_joined;
// One for each op, and a few for the op at work.
inline constexpr int max_temporaries = max_joined + 4;
inline constexpr int temporaries_bytes = max_temporaries * max_block * 8;

// One step's code for a block, for half a block and for one vector. Only the machine knows its
// type.
using Handler = std::array<void (*)(), 3>;

struct ProgramStep {
  static constexpr std::uint8_t no_slot = 0xff;

  Handler handler = {};
  RowFunction row = nullptr;
  std::uint64_t bits = 0;       // The scalar; for a store, its output's bit.
  std::int32_t temporary = -1;  // Where `out` lies among the temporaries, if it is one.
  std::uint8_t a = no_slot;
  std::uint8_t b = no_slot;
  std::uint8_t out = no_slot;
  std::uint8_t in_size = 0;  // For a row function, like the next.
  std::uint8_t out_size = 0;
};

// The state of one call. It is large, and so is left uninitialised.
struct Frame {
  // Where element 0 of each slot's row is. A temporary's is set by the step that writes it, to
  // wherever puts the current block in its memory. So steps read all slots alike.
  std::array<std::uintptr_t, max_operands + max_temporaries> rows;
  // In bytes, for each operand: between rows, and between elements, which touch unless it is
  // spaced.
  const std::int64_t* pitches;
  const std::int64_t* strides;
  std::uint64_t streaming;  // The outputs to stream. Their rows are whole cache lines.
  std::int64_t kept;        // Leading elements of this block that stores leave as they are.
  int inputs;
  std::int64_t count;  // Elements in this block.
  alignas(64) std::array<std::byte, temporaries_bytes> temporaries;

  template <class T>
  T* at(int slot, std::int64_t x, std::int64_t size = sizeof(T)) const {
    return reinterpret_cast<T*>(rows[slot] + x * size);
  }
  void place_temporary(const ProgramStep& step, std::int64_t x, std::int64_t size) {
    rows[step.out] = reinterpret_cast<std::uintptr_t>(&temporaries[step.temporary]) - x * size;
  }
};

struct RowProgram;

// Runs over rows of at least one granule. Leaves the frame's operands on the last row.
using Sweep = void (*)(const RowProgram&, Frame&, std::int64_t rows, std::int64_t width);

struct RowProgram {
  // An output that is written before an input's last read, and so must not be that input's memory.
  struct Hazard {
    int output;
    int input;
  };

  std::vector<ProgramStep> steps;
  std::vector<std::uint8_t> sizes;  // Of each operand's elements.
  std::vector<Hazard> hazards;
  Sweep sweep = nullptr;
  void (*stream_lines)(std::byte* to, const std::byte* from, std::int64_t bytes) = nullptr;
  int inputs = 0;
  int operands = 0;
  std::int64_t granule = 0;      // The fewest elements that it can compute; a power of two.
  std::int64_t block = 0;        // The most that it computes at once.
  std::uint64_t streamable = 0;  // The outputs that its own steps can stream.
  std::uint64_t spaceable = 0;   // The inputs whose bytes its own steps can pick out of pixels.

  // Whether it can run along an operand that has this stride.
  bool reads_directly(int slot, std::int64_t stride) const {
    return stride == sizes[slot] ||
           (slot < inputs && (spaceable >> slot & 1) && (stride == 3 || stride == 4));
  }
};

RowProgram compile(const Expression& expression);

// Whether any output is the same memory as an input.
inline bool runs_in_place(const RowProgram& program, const Frame& frame) {
  for (int output = program.inputs; output < program.operands; ++output) {
    for (int input = 0; input < program.inputs; ++input) {
      if (frame.rows[output] == frame.rows[input]) return true;
    }
  }
  return false;
}

}  // namespace mullion::detail
