// Loops: many steps of a small graph, as one op. Like all op functions that are newer than release
// 1.0, they give way to a program's own (parameters.h).
//
// The body is called once, with values that stand for the state before a step, and returns the
// state after it. It may use any op or kernel, and any value from outside, which stays the same in
// every step. The count is a number, or a tensor of one integer that is read at run time.
#pragma once

#include <cstdint>
#include <functional>
#include <utility>
#include <vector>

#include "mullion/kernels/ops.h"

namespace mullion::detail {

template <class State>
struct Iterated {
  State state;
  Value steps;  // How many were taken, as one i64.
};

template <class State>
using LoopFunction = std::function<State(const State& before)>;
template <class State>
using LoopCondition = std::function<Value(const State& before, const State& after)>;

// Without a condition, `steps` is empty.
Iterated<std::vector<Value>> apply_iterate(const std::vector<Value>& state,
                                           const TensorOrNumber& count,
                                           const LoopFunction<std::vector<Value>>& body,
                                           const LoopCondition<std::vector<Value>>* until = nullptr,
                                           std::int64_t every = 1);
Iterated<Value> apply_iterate(const Value& state, const TensorOrNumber& count,
                              const LoopFunction<Value>& body,
                              const LoopCondition<Value>* until = nullptr, std::int64_t every = 1);

namespace newer {

// The state after `count` steps.
template <int = 0>
Value iterate(Arg<Value> state, Arg<TensorOrNumber> count, Arg<LoopFunction<Value>> body) {
  return apply_iterate(*state, *count, *body).state;
}
template <int = 0>
std::vector<Value> iterate(Arg<std::vector<Value>> state, Arg<TensorOrNumber> count,
                           Arg<LoopFunction<std::vector<Value>>> body) {
  return apply_iterate(*state, *count, *body).state;
}

// At most `count` steps. Every `every`-th one also computes `done`, which is one bool, from the
// state before and after it. If that holds, it is the last. Gives `{state, steps}`.
template <int = 0>
Iterated<Value> iterate_until(Arg<Value> state, Arg<TensorOrNumber> count,
                              Arg<LoopFunction<Value>> body, Arg<LoopCondition<Value>> done,
                              Arg<std::int64_t> every = 1) {
  return apply_iterate(*state, *count, *body, &*done, *every);
}
template <int = 0>
Iterated<std::vector<Value>> iterate_until(Arg<std::vector<Value>> state, Arg<TensorOrNumber> count,
                                           Arg<LoopFunction<std::vector<Value>>> body,
                                           Arg<LoopCondition<std::vector<Value>>> done,
                                           Arg<std::int64_t> every = 1) {
  return apply_iterate(*state, *count, *body, &*done, *every);
}

}  // namespace newer
}  // namespace mullion::detail
