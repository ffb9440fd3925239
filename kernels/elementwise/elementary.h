// Elementary functions of f32 and f64, expanded into terms. So the interpreter and generated code
// agree on them bit for bit, and they fuse with what surrounds them.
//
// Each takes its argument to a short interval, evaluates a polynomial there, and undoes the first
// step. There are no branches: special values either fall out of the arithmetic, or are selected
// at the end. They are those of the C library, but for a NaN's sign and payload.
//
// Results are within 4 ulp, subnormal ones too, whether `fma` rounds once or twice. The one
// exception is `sin` and `cos` of an f64 beyond 2^30: these stay in [-1, 1], but may be off by
// 2^-50 of the argument.
#pragma once

#include "mullion/windows/expression/builder.h"

namespace mullion::detail {

Expr exp(Expr x);
Expr log(Expr x);
Expr pow(Expr x, Expr y);
Expr tanh(Expr x);
Expr sigmoid(Expr x);
Expr erf(Expr x);

Expr sin(Expr x);
Expr cos(Expr x);
Expr atan2(Expr y, Expr x);

}  // namespace mullion::detail
