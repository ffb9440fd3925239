// An Expression is the arithmetic of an elementwise kernel: a list of values, each computed from
// earlier ones. Every instruction rounds once and nothing is ever rewritten, so a result does not
// depend on which other ops share its expression. Only the sign and payload of a NaN are left open.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "mullion/core/type.h"
#include "mullion/windows/kernel.h"

namespace mullion::detail {

enum class Opcode : std::uint8_t {
  input,
  constant,
  add,
  sub,
  mul,
  div,
  min,
  max,
  neg,  // For floats, like the next two.
  abs,
  sqrt,
  // Between two types that `find_conversion` knows. A float is truncated and clamped to an integer.
  convert,
  convert_nearest,  // From a float to an integer: rounds half to even, and clamps.
  // Rounds a 64-bit number to odd, so that the conversions that follow round as if they were one:
  // an integer to what f64 holds, and an f64 to two bits more than f16 holds.
  round_to_odd,
};

// Reads its operands as `from`, whichever type of that size they were made as.
struct Instruction {
  Opcode opcode = Opcode::input;
  DType type = DType::f32;
  DType from = DType::f32;
  int a = -1;  // Earlier values, or -1.
  int b = -1;
  std::uint64_t bits = 0;  // A constant's bytes, or an input's position.
};

struct Expression {
  std::vector<Instruction> values;
  std::vector<DType> inputs;
  std::vector<int> outputs;  // Values.

  // These return the new value.
  int append(const Instruction& instruction) {
    values.push_back(instruction);
    return static_cast<int>(values.size()) - 1;
  }
  int input(DType type) {
    inputs.push_back(type);
    return append({.opcode = Opcode::input, .type = type, .bits = inputs.size() - 1});
  }
  int constant(DType type, std::uint64_t bits) {
    return append({.opcode = Opcode::constant, .type = type, .bits = bits});
  }
  int apply(Opcode opcode, DType type, int a, int b = -1) {
    return append({.opcode = opcode, .type = type, .from = type, .a = a, .b = b});
  }
};

// Appends the instructions of a cast, and returns its result.
int append_cast(Expression& expression, int value, const Type& from, DType to, bool saturate);

// Gives the kernel its function and its options, for the best instruction set at hand. It pairs
// each input's last axes with the domain's, and broadcasts those of extent 1.
void implement(Kernel& kernel, const Expression& expression);

}  // namespace mullion::detail
