// The parameters of the op functions that are newer than release 1.0. Include ops.h, not this.
//
// A program written for 1.0 may define its own `tanh(const Value&)`, `clamp` or `operator+=`, and
// may say `using namespace mullion;` beside <cmath> and <algorithm>. Its calls must go on meaning
// what they meant. So a new op function is written like this:
//
//   namespace detail::newer {
//   template <int = 0>
//   Value tanh(Arg<Value> x) { ... }  // Ends in detail::apply_built_in, never in apply_op.
//   }
//
// - The namespace, which `mullion` imports with a using-directive, keeps it out of
//   argument-dependent lookup.
// - Where it is found all the same, `Arg` makes each argument a user-defined conversion, the worst
//   kind of match. No other function can then match any argument worse. Only a type that is itself
//   newer than 1.0, such as the op's options, may go without.
// - If the other function matches no better, ours loses for being a template.
//
// Operators need argument-dependent lookup, and a new overload of a name in `mullion` would be
// hidden from `mullion::name`. Both are declared in `mullion` itself, and keep the last two rules.
//
// No overload can give way to a class, so never take the name of a standard one, such as `stack`,
// `map` or `set`.
#pragma once

#include <concepts>
#include <initializer_list>
#include <string_view>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include "mullion/core/scalar.h"
#include "mullion/windows/access_window.h"
#include "mullion/windows/graph.h"

namespace mullion::detail {

// A parameter of type T that loses overload resolution.
template <class T>
class Arg {
 public:
  template <std::convertible_to<T> From>
  Arg(From value) : value_(static_cast<T>(std::move(value))) {}
  template <class List = T>
  Arg(std::initializer_list<typename List::value_type> list) : value_(list) {}

  const T& operator*() const { return value_; }

 private:
  T value_;
};

// An operand that is a tensor or a number.
using TensorOrNumber = std::variant<Value, Scalar>;

// A built-in op of two operands, of which at least one is a tensor.
Value apply_binary(std::string_view op, const TensorOrNumber& a, const TensorOrNumber& b);
Value apply_shift(const Value& x, const Index& offsets, const Border& border,
                  const std::vector<int>& axes);
Value apply_unary(std::string_view op, const Value& x);
Value apply_select(const Value& condition, const TensorOrNumber& a, const TensorOrNumber& b);
Value apply_iota(Graph& graph, const Shape& shape, int axis, DType type);
Value apply_stack(const std::vector<Value>& parts, int axis);

}  // namespace mullion::detail
