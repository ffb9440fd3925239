// Comparisons, logic, whole numbers and functions. Include ops.h, not this.
//
// Operands are broadcast and have one type, and either of two may be a number. All these are newer
// than release 1.0, so each gives way to a program's own function, as parameters.h describes.
#pragma once

#include "mullion/kernels/parameters.h"

namespace mullion {
namespace detail::newer {

// Elementwise, unlike `==` and `!=`, which say whether two Values name one tensor.
template <int = 0>
Value eq(Arg<TensorOrNumber> a, Arg<TensorOrNumber> b) {
  return apply_binary("eq", *a, *b);
}
template <int = 0>
Value ne(Arg<TensorOrNumber> a, Arg<TensorOrNumber> b) {
  return apply_binary("ne", *a, *b);
}

// `a` where the bool `condition` holds, and else `b`, bit for bit.
template <int = 0>
Value select(Arg<Value> condition, Arg<TensorOrNumber> a, Arg<TensorOrNumber> b) {
  return apply_select(*condition, *a, *b);
}

// Of integers. It rounds down, and by zero it gives 0.
template <int = 0>
Value floor_div(Arg<TensorOrNumber> a, Arg<TensorOrNumber> b) {
  return apply_binary("floor_div", *a, *b);
}

// Of floats. `round` takes halves to even.
template <int = 0>
Value floor(Arg<Value> x) {
  return apply_unary("floor", *x);
}
template <int = 0>
Value ceil(Arg<Value> x) {
  return apply_unary("ceil", *x);
}
template <int = 0>
Value round(Arg<Value> x) {
  return apply_unary("round", *x);
}

// Of floats, within 4 ulp and with the C library's special values. For an f64 beyond 2^30, `sin`
// and `cos` are only within 2^-50 of that argument.
template <int = 0>
Value exp(Arg<Value> x) {
  return apply_unary("exp", *x);
}
template <int = 0>
Value log(Arg<Value> x) {
  return apply_unary("log", *x);
}
template <int = 0>
Value tanh(Arg<Value> x) {
  return apply_unary("tanh", *x);
}
template <int = 0>
Value sigmoid(Arg<Value> x) {
  return apply_unary("sigmoid", *x);
}
template <int = 0>
Value erf(Arg<Value> x) {
  return apply_unary("erf", *x);
}
template <int = 0>
Value sin(Arg<Value> x) {
  return apply_unary("sin", *x);
}
template <int = 0>
Value cos(Arg<Value> x) {
  return apply_unary("cos", *x);
}
template <int = 0>
Value pow(Arg<TensorOrNumber> x, Arg<TensorOrNumber> y) {
  return apply_binary("pow", *x, *y);
}
template <int = 0>
Value atan2(Arg<TensorOrNumber> y, Arg<TensorOrNumber> x) {
  return apply_binary("atan2", *y, *x);
}

// Each element's index on `axis`, cast to `type`.
template <int = 0>
Value iota(Graph& graph, Arg<Shape> shape, Arg<int> axis, Arg<DType> type) {
  return apply_iota(graph, *shape, *axis, *type);
}

}  // namespace detail::newer

// These give bool. NaN is unequal to everything.
template <int = 0>
Value operator<(detail::Arg<detail::TensorOrNumber> a, detail::Arg<detail::TensorOrNumber> b) {
  return detail::apply_binary("lt", *a, *b);
}
template <int = 0>
Value operator<=(detail::Arg<detail::TensorOrNumber> a, detail::Arg<detail::TensorOrNumber> b) {
  return detail::apply_binary("le", *a, *b);
}
template <int = 0>
Value operator>(detail::Arg<detail::TensorOrNumber> a, detail::Arg<detail::TensorOrNumber> b) {
  return detail::apply_binary("gt", *a, *b);
}
template <int = 0>
Value operator>=(detail::Arg<detail::TensorOrNumber> a, detail::Arg<detail::TensorOrNumber> b) {
  return detail::apply_binary("ge", *a, *b);
}

// Of bool and integers.
template <int = 0>
Value operator&(detail::Arg<detail::TensorOrNumber> a, detail::Arg<detail::TensorOrNumber> b) {
  return detail::apply_binary("and", *a, *b);
}
template <int = 0>
Value operator|(detail::Arg<detail::TensorOrNumber> a, detail::Arg<detail::TensorOrNumber> b) {
  return detail::apply_binary("or", *a, *b);
}
template <int = 0>
Value operator^(detail::Arg<detail::TensorOrNumber> a, detail::Arg<detail::TensorOrNumber> b) {
  return detail::apply_binary("xor", *a, *b);
}
template <int = 0>
Value operator~(detail::Arg<Value> x) {
  return detail::apply_unary("not", *x);
}

// Of integers. A count is clamped to 0 up to the type's bits, and `>>` keeps the sign. A remainder
// has the sign of the divisor, as in Python and unlike in C++, and by zero it is 0.
template <int = 0>
Value operator<<(detail::Arg<detail::TensorOrNumber> a, detail::Arg<detail::TensorOrNumber> b) {
  return detail::apply_binary("shl", *a, *b);
}
template <int = 0>
Value operator>>(detail::Arg<detail::TensorOrNumber> a, detail::Arg<detail::TensorOrNumber> b) {
  return detail::apply_binary("shr", *a, *b);
}
template <int = 0>
Value operator%(detail::Arg<detail::TensorOrNumber> a, detail::Arg<detail::TensorOrNumber> b) {
  return detail::apply_binary("mod", *a, *b);
}

template <int = 0>
Value& operator&=(Value& a, detail::Arg<detail::TensorOrNumber> b) {
  return a = detail::apply_binary("and", a, *b);
}
template <int = 0>
Value& operator|=(Value& a, detail::Arg<detail::TensorOrNumber> b) {
  return a = detail::apply_binary("or", a, *b);
}
template <int = 0>
Value& operator^=(Value& a, detail::Arg<detail::TensorOrNumber> b) {
  return a = detail::apply_binary("xor", a, *b);
}
template <int = 0>
Value& operator<<=(Value& a, detail::Arg<detail::TensorOrNumber> b) {
  return a = detail::apply_binary("shl", a, *b);
}
template <int = 0>
Value& operator>>=(Value& a, detail::Arg<detail::TensorOrNumber> b) {
  return a = detail::apply_binary("shr", a, *b);
}
template <int = 0>
Value& operator%=(Value& a, detail::Arg<detail::TensorOrNumber> b) {
  return a = detail::apply_binary("mod", a, *b);
}

}  // namespace mullion
