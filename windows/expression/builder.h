// Builds expressions with ordinary operators. Equal terms are shared and constants are folded, and
// neither changes a result. Operands must have the types that expression.h asks for.
#pragma once

#include <span>

#include "mullion/core/detail/numbering.h"
#include "mullion/windows/expression/expression.h"

namespace mullion::detail {

class ExpressionBuilder;

// A term of the expression that a builder holds.
struct Expr {
  ExpressionBuilder* builder = nullptr;
  int id = -1;

  DType type() const;
  // A constant of the same type: the nearest float, or the integer.
  Expr number(double value) const;
  // A constant of the same type, from its bytes.
  Expr bits(std::uint64_t bits) const;
};

class ExpressionBuilder {
 public:
  Expr tap(DType type, const Tap& tap);
  Expr constant(DType type, std::uint64_t bits);
  Expr index(DType type, int axis);
  // Any term but a tap. Its operands are terms of this builder.
  Expr add(Term term);

  const Term& term(int id) const { return terms_[id]; }
  // The expression with these results, without the terms and taps that they do not need.
  Expression finish(std::span<const int> results) const;

 private:
  int simplified(const Term& term);

  Numbering<Term> terms_;
  Numbering<Tap> taps_;
};

// A term of the type of its operands.
Expr apply(Opcode opcode, Expr a, Expr b = {}, Expr c = {});
Expr compare(Opcode opcode, Expr a, Expr b);
Expr select(Expr condition, Expr a, Expr b);
Expr convert(Expr x, DType to);
Expr reinterpret(Expr x, DType to);

Expr locate(Expr view, int axis, Expr coordinate);
// `count` elements of `size` bytes.
Expr load(Expr view, Expr offset, int size, int count);

// These take any integer or float. NaN propagates, and integers wrap.
Expr minimum(Expr a, Expr b);
Expr maximum(Expr a, Expr b);
Expr magnitude(Expr x);
Expr operator-(Expr x);
Expr operator~(Expr x);  // Of an integer or a condition.

inline Expr operator+(Expr a, Expr b) { return apply(Opcode::add, a, b); }
inline Expr operator-(Expr a, Expr b) { return apply(Opcode::sub, a, b); }
inline Expr operator*(Expr a, Expr b) { return apply(Opcode::mul, a, b); }
inline Expr operator/(Expr a, Expr b) { return apply(Opcode::div, a, b); }
inline Expr operator&(Expr a, Expr b) { return apply(Opcode::bit_and, a, b); }
inline Expr operator|(Expr a, Expr b) { return apply(Opcode::bit_or, a, b); }
inline Expr operator^(Expr a, Expr b) { return apply(Opcode::bit_xor, a, b); }
inline Expr operator<<(Expr a, int count) { return apply(Opcode::shl, a, a.bits(count)); }
inline Expr operator>>(Expr a, int count) { return apply(Opcode::shr, a, a.bits(count)); }
inline Expr equals(Expr a, Expr b) { return compare(Opcode::eq, a, b); }
inline Expr operator<(Expr a, Expr b) { return compare(Opcode::lt, a, b); }
inline Expr operator<=(Expr a, Expr b) { return compare(Opcode::le, a, b); }
inline Expr operator>(Expr a, Expr b) { return b < a; }
inline Expr operator>=(Expr a, Expr b) { return b <= a; }

}  // namespace mullion::detail
