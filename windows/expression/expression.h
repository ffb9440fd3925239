// An expression says how each element of a kernel's outputs is computed. It is the third kind of
// op, between an index map and an opaque kernel: the planner can substitute one into another, and
// code is generated from it.
//
// It is a list of terms, each made of earlier ones. The leaves are constants, the index on an axis
// of the domain, and taps. A tap is one element of an input's access window. With the window
// i + [-1, 2), the difference y[i] = (x[i + 1] - x[i - 1]) * 0.5 is
//
//   t0 = tap 0 at [2]    t2 = sub t0 t1       t4 = mul t2 t3
//   t1 = tap 0 at [0]    t3 = constant 0.5    results: t4
//
// Every term rounds once, and float arithmetic is never reordered or contracted. So a result does
// not depend on which other ops share its expression. Only a NaN's sign and payload are left open.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "mullion/core/per_axis.h"
#include "mullion/core/type.h"

namespace mullion::detail {

// Operands have the term's type, unless it says otherwise. "Floats" are f32 and f64. The 16-bit
// floats are only read, selected, converted and reinterpreted. A `bool` tensor is read and written
// as u8; terms of type `boolean` are conditions.
enum class Opcode : std::uint16_t {
  tap,       // `bits` is its position among the taps.
  constant,  // `bits` holds the element's bytes in its low end, or 0 or 1.
  index,     // On the axis `bits` of the domain, as i32 or i64.
  add,       // Integers wrap, as in the next two.
  sub,
  mul,
  div,  // Of integers it rounds down, and by zero it gives 0.
  fma,  // a * b + c, of floats. It rounds once, but twice on SSSE3.
  abs,  // Of signed integers.
  // Of floats. `round` takes halves to even.
  sqrt,
  floor,
  ceil,
  round,
  trunc,
  lesser,   // a < b ? a : b, so a NaN on either side gives b.
  greater,  // a > b ? a : b
  // Of integers and conditions.
  bit_and,
  bit_or,
  bit_xor,
  // Of integers, by a count from 0 to one less than their bits. `shr` keeps the sign.
  shl,
  shr,
  // Conditions, on two operands of type `from`.
  eq,
  lt,
  le,
  select,  // a ? b : c
  // From the type `from`. These are the conversions that exist:
  //   an integer to another, which wraps, and a condition to an integer, which gives 0 or 1;
  //   an integer of up to 32 bits to f64, and one that i32 holds to f32;
  //   back again, which truncates, and gives any value if the integer cannot hold the result;
  //   f32 to and from f64 and f16.
  convert,
  reinterpret,  // The same bytes, from a type of the same size.
  // Reading at computed coordinates. `b` is a tap of the type `view_type`, which stands for all of
  // its input's window.
  //
  // How many bytes from the window's corner the element `a` of the axis `bits` lies, as i64. One
  // outside the window gives some element inside. Only the sum over the axes may be used, by
  // `load`, and that of a last axis with several elements in one load.
  locate,
  // `bits` bytes at the offset `a`, in the low end of a u32 or u64 whose other bytes hold anything.
  // They are one element of the size of `from`, or some that follow each other on the last axis.
  load,

  // Only in lowered programs (kernels/loops/lanes.h).
  mul_high,         // The upper half of an unsigned product.
  convert_nearest,  // From f32 to i32, with halves to even.
  store,
};

struct Term {
  Opcode opcode = Opcode::constant;
  DType type = DType::f32;
  DType from = type;
  int a = -1;  // Earlier terms, or -1.
  int b = -1;
  int c = -1;
  std::uint64_t bits = 0;

  std::array<int, 3> operands() const { return {a, b, c}; }
};

inline constexpr DType view_type = DType::boolean;

// For each axis of a tensor, and 0 for those that it lacks.
using TapOffsets = std::array<std::int64_t, max_rank>;

struct Tap {
  std::int64_t input = 0;
  TapOffsets at = {};  // From the first element of the window.
};

// Limits of one expression. The last is on the product of the divisors of its windows.
inline constexpr int most_expression_inputs = 40;
inline constexpr int most_expression_outputs = 8;
inline constexpr std::int64_t most_expression_period = 16;

struct Expression {
  std::vector<Term> terms;
  std::vector<Tap> taps;
  std::vector<int> results;  // A term for each output, which is written at the index itself.
};

// The inputs that it loads from at computed coordinates.
std::vector<int> views_of(const Expression& expression);

// Drops the terms that none of `results` needs, and numbers the rest anew.
void keep_needed(std::vector<Term>& terms, std::span<int> results);

// The bytes of a term that is not a leaf and has no view, given those of its operands. This defines
// the opcodes. `fuses` says whether `fma` rounds once.
std::uint64_t evaluate(const Term& term, std::uint64_t a, std::uint64_t b, std::uint64_t c,
                       bool fuses);
// The bytes of each result at one index, given those of each tap.
std::vector<std::uint64_t> evaluate(const Expression& expression,
                                    std::span<const std::uint64_t> taps, const Index& index,
                                    bool fuses);

constexpr bool is_signed(DType type) { return type >= DType::i8 && type <= DType::i64; }
constexpr DType integer_type(int bytes, bool with_sign) {
  const int wider = (bytes > 1) + (bytes > 2) + (bytes > 4);
  return static_cast<DType>(static_cast<int>(with_sign ? DType::i8 : DType::u8) + wider);
}
constexpr std::uint64_t all_ones(int bytes) { return ~std::uint64_t{0} >> (64 - 8 * bytes); }
constexpr std::uint64_t highest_of(DType integer) {
  return all_ones(size_of(integer)) >> (is_signed(integer) ? 1 : 0);
}
constexpr std::int64_t lowest_of(DType integer) {
  return is_signed(integer) ? static_cast<std::int64_t>(~highest_of(integer)) : 0;
}
// An integer's bytes, extended to 64 bits as its type asks.
constexpr std::uint64_t extended(std::uint64_t bits, DType type) {
  return is_signed(type) && bits > highest_of(type) ? bits | ~highest_of(type) : bits;
}

}  // namespace mullion::detail
